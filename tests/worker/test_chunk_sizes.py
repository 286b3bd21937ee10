from checks.servers.inside import inside
from dpvar_service import examples


def test_chunks_that_turn_out_long_are_cut_and_give_the_same_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "dpvar.jobs.bootstrap.BootstrapJob.chunks", lambda _, all_: [all_[:10], all_[10:30], all_[30:]]
    )
    job = {"release": examples.RELEASE, "replicates": 34, "seed": 1}
    with inside(tmp_path) as server:
        as_planned, finish = server.run(job), server.store.tasks.finish_chunk
        monkeypatch.setattr(
            server.store.tasks,
            "finish_chunk",
            lambda lease, tally, _: finish(lease, tally, seconds=0.5 * len(lease.replicates)),
        )
        slow = server.run(job)
        sizes = [list(map(len, server.store.jobs.chunks("default", one["id"]))) for one in (as_planned, slow)]
        assert sizes == [[10, 20, 4], [10, 4, 4, 4, 8, 4]]
        assert server.api.rows(slow) == server.api.rows(as_planned)
