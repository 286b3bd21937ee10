"""Where each thing lives among the arrays. This is part of the stored format."""

TOP_FOLDERS = ("releases", "jobs")


def release_folder(release_id: str) -> str:
    return f"releases/{release_id}"


def job_folder(job_id: str) -> str:
    return f"jobs/{job_id}"


def chunks_folder(job_id: str) -> str:
    return f"jobs/{job_id}/chunks"


def input_folder(job_id: str) -> str:
    """What was uploaded with a job that has no chunks. It takes their place, and goes when the job ends."""
    return chunks_folder(job_id)


def chunk_file(job_id: str, engine_version: str, replicates: range) -> str:
    """Named by version too, so that a straggler from before an upgrade cannot replace a newer chunk."""
    return f"{chunks_folder(job_id)}/{engine_version}-{replicates.start}-{replicates.stop}"


def result_folder(job_id: str, lease: str) -> str:
    """Named by lease, so that a reduction which lost its lease cannot touch a published result."""
    return f"jobs/{job_id}/result-{lease}"
