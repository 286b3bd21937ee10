import json
import subprocess
import sys

CODE = """
import logging
from dpvar_worker import logs

logs.configure("debug", "json")
count = 8675309
try:
    raise ValueError(f"the count {count} is wrong")
except ValueError as error:
    logs.logger("dpvar.worker").error("ours", exc_info=error, job_id="j")
    logging.getLogger("library").exception("theirs")
logging.getLogger("library").debug(count)
"""


def test_an_exception_is_logged_without_its_message():
    log = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True, check=True).stderr
    events = [json.loads(line) for line in log.splitlines()]
    assert [(event["event"], event["error"]) for event in events] == [
        ("ours", "ValueError"),
        ("theirs", "ValueError"),
    ]
    assert all("line 8" in event["stack"] for event in events)
    assert "8675309" not in log
