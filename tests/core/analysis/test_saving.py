"""Saving and writing lose nothing, and show nothing to more people than before."""

import itertools
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import dpvar
from checks.jobs import GAUSSIAN
from checks.servers.infrastructure import eventually
from dpvar.analysis import saved

TOWNS = [{"county": "c", "town": town, "count": 500} for town in "ab"]


def job(scale, levels=("town",)):
    counts = [{name: row[name] for name in (*levels, "count")} for row in TOWNS]
    release = {"levels": list(levels), "mechanism": GAUSSIAN | {"scale": scale}, "counts": counts}
    return {"release": release, "replicates": 20, "seed": 1}


def answer(replicates):
    return replicates.query({"name": "q", "level": "town"}).rows()


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(scope="module")
def old():
    return dpvar.bootstrap(job(20, ("county", "town")))


@pytest.fixture(scope="module")
def new():
    return dpvar.bootstrap(job(2))


def test_replicates_that_were_saved_over_cannot_be_saved_as_their_successors(tmp_path, new):
    dpvar.bootstrap(job(20)).save(tmp_path / "a")
    opened = dpvar.Replicates.open(tmp_path / "a")
    new.save(tmp_path / "a")
    for folder in ("copy", "a"):
        with pytest.raises(dpvar.InputError, match="saved over"):
            opened.save(tmp_path / folder)
    assert os.listdir(tmp_path) == ["a"]  # noqa: PTH208
    assert answer(dpvar.Replicates.open(tmp_path / "a")) == answer(new)


def stopped_at(step, stop, action):
    """Calls `stop` just before the action's step-th line in the module that saves. False if it has fewer."""
    steps = itertools.count()

    def trace(frame, event, _):
        if frame.f_code.co_filename != saved.__file__ or frame.f_code.co_name in ("check_free", "<setcomp>"):
            return None
        if event == "line" and next(steps) == step:
            stop()
        return trace

    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return next(steps) > step


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:unclosed file")
@pytest.mark.parametrize("is_first", [False, True])
def test_a_save_that_is_killed_or_interrupted_at_any_step_leaves_a_whole_copy(
    tmp_path, monkeypatch, old, new, is_first
):
    """A kill leaves the files as they are at that moment, so a copy of them stands for it."""
    folder, killed, outcomes = tmp_path / "live" / "kept", tmp_path / "killed", set()
    answers = {"old": None if is_first else answer(old), "new": answer(new)}

    monkeypatch.setattr(saved, "flush", lambda path: None)  # Slow, and for a loss of power alone.

    def stop():
        shutil.copytree(folder.parent, killed)
        raise KeyboardInterrupt

    def held(path):
        try:
            found = answer(dpvar.Replicates.open(path))
        except dpvar.InputError:
            found = None
        [name] = [name for name, rows in answers.items() if rows == found]
        return name

    for step in itertools.count():
        for path in (folder.parent, killed, tmp_path / "again"):
            shutil.rmtree(path, ignore_errors=True)
        folder.parent.mkdir()
        if not is_first:
            old.save(folder)
        if not stopped_at(step, stop, lambda: new.save(folder)):
            break
        assert not list(folder.parent.rglob(".*")), step
        shutil.copytree(killed, tmp_path / "again")
        outcomes.add(held(folder))
        assert held(killed / "kept") == held(folder), step
        new.save(again := tmp_path / "again" / "kept")
        assert {path.name for path in again.iterdir()} == {
            *json.loads((again / "checksums.json").read_text()),
            "checksums.json",
        }
    assert outcomes == {"old", "new"}


def test_saving_keeps_the_folder_itself_and_who_may_read_it(tmp_path, monkeypatch, old, new):
    (folder := tmp_path / "kept").mkdir(mode=0o700)
    monkeypatch.chdir(folder)
    old.save(".")
    for path in folder.iterdir():
        path.chmod(0o600)
    new.save(".")
    assert answer(dpvar.Replicates.open(".")) == answer(new)
    assert (Path.cwd(), mode(folder), {mode(path) for path in folder.iterdir()}) == (folder, 0o700, {0o600})


def test_writing_keeps_a_files_mode_and_follows_a_link(tmp_path, new):
    target, link = tmp_path / "target.csv", tmp_path / "link.csv"
    target.write_text("stale")
    target.chmod(0o600)
    link.symlink_to(target)
    new.query().write(link)
    assert (link.is_symlink(), mode(target), "std_error" in target.read_text()) == (True, 0o600, True)
    assert set(tmp_path.iterdir()) == {target, link}


@pytest.mark.slow
def test_a_forked_childs_exit_leaves_its_parents_replicates(tmp_path):
    script = f"""
import os, sys, dpvar
replicates = dpvar.bootstrap({job(2)})
if not os.fork():
    sys.exit()
os.wait()
print(len(replicates.query({{"name": "q", "level": "town"}}).rows()))
"""
    env = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env)
    assert (done.stdout, list(tmp_path.iterdir())) == ("2\n", []), done.stderr


@pytest.mark.slow
def test_a_study_that_is_terminated_leaves_no_true_table_behind(tmp_path):
    study = {"release": job(2)["release"], "runs": 5000, "replicates": 5000, "releases": 200}
    (tmp_path / "study.json").write_text(json.dumps(study))
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "dpvar_service", "study", tmp_path / "study.json", "--workers", "2"]
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            eventually(lambda: list(scratch.glob("*/release/*.npy")) or process.poll() is not None, 120)
        finally:
            process.terminate()
        _, errors = process.communicate()  # Which waits for its workers too.
    assert (process.returncode, list(scratch.iterdir())) == (-signal.SIGTERM, []), errors
