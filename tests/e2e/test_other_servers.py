"""What dpvar assumes of Redis and S3, against real ones."""

import json
import signal
from contextlib import closing

import httpx
import pytest
from pydantic import ValidationError

import dpvar
from checks.servers.infrastructure import S3, TlsRedis, eventually
from checks.servers.stack import Stack
from dpvar_service import examples
from dpvar_store.errors import UnavailableError
from dpvar_store.settings import StoreSettings
from dpvar_store.store import Store
from dpvar_worker.broker import Broker
from dpvar_worker.settings import WorkerSettings
from tests.store.records import add_release

JOB = {**examples.JOB, "keep_replicates": False}


def check(url):
    with closing(Broker(WorkerSettings(broker_url=url).broker_url)) as broker:
        broker.check()


def test_a_brokers_certificate_is_verified_unless_the_url_says_not_to(tmp_path):
    with TlsRedis(tmp_path) as right, TlsRedis(tmp_path, address="127.0.0.9") as misnamed:
        check(f"{right.url}?ssl_ca_certs={right.certificate}")
        check(f"{misnamed.url}?ssl_cert_reqs=none")
        for url in (
            right.url,
            f"{right.url}?ssl_ca_certs={misnamed.certificate}",
            f"{misnamed.url}?ssl_ca_certs={misnamed.certificate}",
        ):
            with pytest.raises(UnavailableError, match=r"certificate is not trusted.*ssl_ca_certs"):
                check(url)
    for option in ("ssl_cert_reqs=never", f"ssl_ca_certs={tmp_path}/none.pem"):
        with pytest.raises(ValidationError, match=option.partition("=")[0]):
            WorkerSettings(broker_url=f"{right.url}?{option}")


@pytest.mark.slow
def test_a_worker_takes_jobs_over_tls_only_from_a_broker_that_it_trusts(tmp_path):
    with TlsRedis(tmp_path) as redis, Stack(tmp_path, broker_url=redis.url) as stack:
        wary = stack.worker()
        eventually(lambda: "CERTIFICATE_VERIFY_FAILED" in stack.log(), what="the refusal")
        stack.kill(wary)
        stack.env["DPVAR_BROKER_URL"] += f"?ssl_ca_certs={redis.certificate}"
        stack.serve()
        assert stack.metric("dpvar_worker_slots") == 0
        stack.worker()
        assert stack.api.run(JOB) == dpvar.estimate(JOB).rows()


@pytest.mark.slow
def test_s3_that_hangs_in_mid_job_gives_503s_and_the_job_then_ends_as_it_would_have(tmp_path):
    with (
        S3() as s3,
        Stack(tmp_path, faulty=True, storage_url=s3.new_bucket(), s3_endpoint_url=s3.url) as stack,
    ):
        stack.serve(workers=1)
        stack.fault(JOB["seed"], "hold", [50])
        job = stack.api.submit(JOB)
        stack.struck(JOB["seed"])
        s3.process.send_signal(signal.SIGSTOP)
        stack.mend(JOB["seed"])
        assert "storage: " in stack.api.expect(503, "GET", "/readyz", timeout=20)["detail"]
        stack.api.expect(503, "POST", "/v1/jobs", json=JOB, timeout=20)
        eventually(lambda: "task put off" in stack.log(), what="the worker to meet the outage")
        s3.process.send_signal(signal.SIGCONT)
        assert stack.api.rows(job) == dpvar.estimate(JOB).rows()
        assert stack.metric("dpvar_task_retries") == 0
        assert len(stack.api.get("/v1/jobs").json()["jobs"]) == 1


@pytest.fixture
def bucket(s3, tmp_path):
    url = s3.new_bucket()
    with closing(
        Store.open(StoreSettings(data_dir=tmp_path, storage_url=url, s3_endpoint_url=s3.url))
    ) as store:
        yield store, url.split("/")[2]


@pytest.mark.slow
def test_a_delete_that_s3_refuses_key_by_key_is_tried_again_and_holds_up_no_other(s3, bucket):
    store, name = bucket
    refused, other = add_release(store).id, add_release(store).id
    deny = {"Effect": "Deny", "Principal": "*", "Action": "s3:DeleteObject"}
    rules = [
        deny | {"Resource": f"arn:aws:s3:::{name}/dpvar/releases/{refused}/*"},
        deny | {"Effect": "Allow", "Action": "s3:*", "Resource": f"arn:aws:s3:::{name}*"},
    ]
    with httpx.Client(base_url=s3.url, trust_env=False) as http:
        http.put(f"/{name}?policy", content=json.dumps({"Version": "2012-10-17", "Statement": rules}))
        store.releases.delete("a", refused)
        assert refused in http.get(f"/{name}").text
        with store.database.write() as connection:
            store.releases.drop(connection, other)
        for _ in range(2):
            with pytest.raises(UnavailableError):
                store.garbage.collect()
        assert other not in http.get(f"/{name}").text
        http.delete(f"/{name}?policy")
        store.garbage.collect()
        assert refused not in http.get(f"/{name}").text
