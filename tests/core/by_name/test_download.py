"""The habits of the Census Bureau's server, on a stand-in."""

import io
import zipfile

import pytest

import dpvar
from checks.bureau import address, small_state, stand_in
from dpvar.by_name import download
from dpvar.by_name.cache import Cache
from dpvar.by_name.state import Fetching, open_state, open_states
from dpvar.errors import InputError
from tests.speed import first_quick


@pytest.fixture
def site(cold, mirror, monkeypatch):
    with stand_in({code: (mirror / address(code)).read_bytes() for code in ("16", "56")}) as server:
        monkeypatch.setenv("DPVAR_CENSUS_URL", server.url)
        server.waits = []
        monkeypatch.setattr(download.time, "sleep", server.waits.append)
        yield server


def people():
    return open_state("56", Fetching()).people.counts[0].totals()[0]


def test_a_state_is_downloaded_once(site, monkeypatch):
    assert people() == people() == 576_851
    monkeypatch.setattr("dpvar.by_name.state.__version__", "9.9.9")
    assert people() == 576_851
    assert site.requests == [("GET", "/01-Redistricting_File--PL_94-171/Wyoming/wy2020.pl.zip", None)]


@pytest.mark.parametrize("habit", first_quick(["page", "empty", "cut", "breaks", 429, 503]))
def test_a_passing_fault_is_waited_out(site, habit):
    site.habits += [habit] * 2
    assert people() == 576_851
    assert site.waits == list(download.WAITS[:2])


@pytest.mark.parametrize(
    ("habit", "reason"),
    first_quick(
        [
            ("page", "a web page in place of the zip"),
            ("empty", "an empty file"),
            ("cut", "a zip that is cut short"),
            (503, r"busy \(503\)"),
            (403, r"refused the request \(403\)"),
            (404, "no such file"),
            (302, "pointed elsewhere"),
        ]
    ),
)
def test_a_lasting_fault_says_what_to_do_and_caches_nothing(site, cold, habit, reason):
    site.habits += [habit] * 10
    remedy = f"download {site.url}/{address('56')} by hand and put it in {cold}"
    with pytest.raises(InputError, match=f"Wyoming: .*{reason}.*{remedy}"):
        people()
    assert not Cache.from_environment().entries()
    assert {path for _, path, _ in site.requests} == {f"/{address('56')}"}
    (cold / "wy2020.pl.zip").write_bytes(site.files[address("56")])
    site.requests.clear()
    assert people() == 576_851
    assert not site.requests


@pytest.mark.parametrize("then", first_quick([None, "no ranges", "changed"]))
def test_a_download_carries_on_after_an_interruption(site, then, monkeypatch):
    def interrupt(what, done, total):
        if done > 2000:
            raise KeyboardInterrupt

    monkeypatch.setattr(download, "_PIECE", 1024)
    with pytest.raises(KeyboardInterrupt):
        open_state("56", Fetching(report=interrupt))
    site.habits.append(then)
    site.modified = "Fri, 13 Aug 2021 17:00:00 GMT" if then == "changed" else site.modified
    assert people() == 576_851
    assert [wanted for _, _, wanted in site.requests] == [None, "bytes=2048-"]


def edited(data, change):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
        for name in old.namelist():
            if (text := change(name, old.read(name))) is not None:
                new.writestr(name, text)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("change", "reason"),
    first_quick(
        [
            (lambda data: small_state(short=7).zip(), "hold 576,844 people, and the census counted 576,851"),
            (lambda data: small_state("16").zip(), "another state"),
            (
                lambda data: edited(data, lambda name, text: None if "00003" in name else text),
                "three segments",
            ),
            (
                lambda data: edited(
                    data, lambda name, text: text[: text.rindex(b"PLST")] if "00002" in name else text
                ),
                "faulty",
            ),
            (lambda data: data[:3000] + bytes(50) + data[3050:], "faulty"),
        ]
    ),
)
def test_a_wrong_file_is_refused_and_not_kept(site, change, reason):
    good = site.files[address("56")]
    site.files[address("56")] = change(good)
    with pytest.raises(InputError, match=f"{reason}.*by hand"):
        people()
    assert not Cache.from_environment().entries()
    site.files[address("56")] = good
    assert people() == 576_851


@pytest.mark.slow
def test_several_states_say_their_size_first(site):
    said = []
    open_states(["16", "56"], Fetching(report=lambda what, *_: said.append((what, len(site.requests)))))
    assert said[0] == (
        f"2 states are to be downloaded: {sum(map(len, site.files.values())) / 1e6:.1f} MB.",
        2,
    )
    assert [method for method, *_ in site.requests] == ["HEAD", "HEAD", "GET", "GET"]


def test_a_mirrors_password_is_never_shown(site, monkeypatch):
    monkeypatch.setenv("DPVAR_CENSUS_URL", site.url.replace("//", "//me:secret@"))
    site.habits.append(403)
    with pytest.raises(InputError, match=site.url) as refusal:
        people()
    assert "secret" not in str(refusal.value)


@pytest.mark.slow
def test_an_upload_fetches_nothing(site, mirror):
    job = {"release": {"mechanism": {"type": "preset", "name": "census-2020-pl94"}}, "replicates": 2}
    assert dpvar.estimate(job | {"queries": [{"name": "all"}]}, counts=mirror / address("56")).rows()
    assert not site.requests
