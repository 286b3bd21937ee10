"""One state of the 2020 census, from the cache or else from the Bureau."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from dpvar.assembly import open_release
from dpvar.by_name.cache import Cache
from dpvar.by_name.download import FetchError, Site, zip_name
from dpvar.census.geography import STATES
from dpvar.census.products import UNITS_PRESET
from dpvar.census.states import POPULATIONS, POSTAL_CODES, state_code
from dpvar.census.vocabulary import HHGQ
from dpvar.errors import DamagedError, InputError, suggestion
from dpvar.mechanisms.census.presets import expanded
from dpvar.mechanisms.census.presets.units import OCCUPANCY
from dpvar.read.census.state_file import StateHeader, read_state
from dpvar.release.content import with_leaves
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Attribute, Schema
from dpvar.release.storage import save_release
from dpvar.spec.preset import PresetSpec
from dpvar.spec.release import AttributeSpec
from dpvar.version import __version__

Report = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is; or 0 and 0 for a notice."""


class UnfetchedError(InputError):
    """A state's file could not be had."""

    reason = "it is faulty"
    """Why, with no address or path."""


@dataclass(frozen=True)
class Fetching:
    """Where states come from and are kept, and how they are rerun."""

    site: Site = field(default_factory=Site.from_environment)
    cache: Cache = field(default_factory=Cache.from_environment)
    test_data: bool = False
    """Whether a state may have a total that is not the published one."""
    workers: int = 1
    report: Report = lambda what, done, total: None


@dataclass(frozen=True, eq=False)
class State:
    code: str
    key: str
    """What the names of its entries in the cache start with."""
    people: Release
    header: StateHeader

    @cached_property
    def quarters(self) -> Release:
        """Everyone, by type of quarters."""
        residents = np.column_stack([self._numbers(f"{kind}_population") for kind in HHGQ[1:]])
        households = self.people.counts[-1].totals() - residents.sum(axis=1)
        return self._other(
            Attribute("hhgq", HHGQ), np.column_stack([households, residents]), self.people.spec.mechanism
        )

    @cached_property
    def homes(self) -> Release:
        vacant = self.header["VACANT"].to_numpy()[: self.header.blocks]
        counts = np.column_stack([self._numbers("housing_units") - vacant, vacant])
        return self._other(
            Attribute("occupancy", OCCUPANCY), counts, PresetSpec(type="preset", name=UNITS_PRESET)
        )

    def _numbers(self, column: str) -> np.ndarray:
        return np.asarray(self.people.geographies[column].cast(pa.float64()).to_numpy())

    def _other(self, axis: Attribute, counts: np.ndarray, mechanism: object) -> Release:
        attributes = [AttributeSpec(name=axis.name, categories=list(axis.categories))]
        spec = self.people.spec.model_copy(update={"attributes": attributes, "mechanism": mechanism})
        release = replace(self.people, spec=spec, schema=Schema((axis,)))
        return expanded(with_leaves(release, Histograms.from_matrix(counts)))


def state_of(name: str, place: str) -> str:
    """The FIPS code."""
    if (code := state_code(name)) not in STATES:
        hint = suggestion(name.title(), STATES.values())
        raise InputError.at(place, f'"{name}" is not a state\'s name, postal code or FIPS code. {hint}')
    return code


def states_of(names: str | Sequence[str]) -> list[str]:
    """Their FIPS codes in order."""
    listed = [names] if isinstance(names, str) else names
    return sorted(STATES if "all" in listed else {state_of(name, "state") for name in listed})


def open_states(codes: Sequence[str], fetching: Fetching) -> list[State]:
    announce(codes, fetching)
    return [open_state(code, fetching) for code in codes]


def announce(codes: Sequence[str], fetching: Fetching) -> None:
    """Says how much several states will download, before any of it starts."""
    site, cache = fetching.site, fetching.cache
    absent = [
        code
        for code in codes
        if not (cache.find(f"{_key(code, site)}-blocks") or _zip_at_hand(code, fetching) or site.local(code))
    ]
    if len(absent) > 1:
        sizes = [site.size(code) for code in absent]
        amount = f"{sum(filter(None, sizes)) / 1e6:,.1f} MB"
        amount = amount if None not in sizes else "up to 100 MB each"
        fetching.report(f"{len(absent)} states are to be downloaded: {amount}.", 0, 0)


def open_state(code: str, fetching: Fetching) -> State:
    cache, key = fetching.cache, _key(code, fetching.site)
    if (state := _cached(code, key, fetching)) is None:
        with cache.lock(POSTAL_CODES[code]) as drafts:
            state = _cached(code, key, fetching) or _made(code, key, drafts / "state", fetching)
        cache.trim(spared=key)
    return state


def _key(code: str, site: Site) -> str:
    return f"{POSTAL_CODES[code].lower()}-{site.key}-{__version__}"


def _cached(code: str, key: str, fetching: Fetching) -> State | None:
    """Test data that was cached is not there for whoever wants the census."""
    if (folder := fetching.cache.find(f"{key}-blocks")) is None:
        return None
    try:
        release = open_release(folder)
        header = StateHeader.load(folder, len(release.counts[-1]))
    except (DamagedError, FileNotFoundError):
        return None
    return None if release.spec.test_data and not fetching.test_data else State(code, key, release, header)


def _zip_at_hand(code: str, fetching: Fetching) -> Path | None:
    """One that the user downloaded, or that an earlier version of dpvar did."""
    cache = fetching.cache
    places = (cache.folder, cache.find(_zip_entry(code, fetching.site)))
    return next((path for place in places if place and (path := place / zip_name(code)).is_file()), None)


def _zip_entry(code: str, site: Site) -> str:
    return f"{POSTAL_CODES[code].lower()}-{site.key}-zip"


def _made(code: str, key: str, draft: Path, fetching: Fetching) -> State:
    site, cache, name = fetching.site, fetching.cache, STATES[code]
    entry, path = _zip_entry(code, site), _zip_at_hand(code, fetching) or site.local(code)
    # Unlike a draft, a part of a zip outlasts Ctrl-C.
    partial = cache.folder / f"{entry}-partial"
    try:
        if path is None:
            partial.mkdir(exist_ok=True)
            path = partial / zip_name(code)
            site.download(code, path, lambda done, total: fetching.report(f"Downloading {name}", done, total))
        fetching.report(f"Reading {name}", 0, 1)
        release, header = _read(code, path, fetching.test_data)
        fetching.report(f"Reading {name}", 1, 1)
    except (FetchError, InputError) as error:
        if isinstance(error, InputError) or not any(partial.glob("*.modified")):
            shutil.rmtree(partial, ignore_errors=True)
            cache.drop(entry)
        reason = str(error) if isinstance(error, FetchError) else f"{path} is faulty ({error.problems[0]})"
        remedy = f"Try again later, or download {site.shown(code)} by hand and put it in {cache.folder}."
        failure = UnfetchedError.at(name, f"its census file could not be had: {reason}. {remedy}")
        if isinstance(error, FetchError):
            failure.reason = reason.replace(f" {path}", "")
        raise failure from None
    if path.parent == partial:
        cache.keep(partial, entry)
    save_release(release, draft)
    header.save(draft)
    cache.keep(draft, f"{key}-blocks")
    return State(code, key, release, header)


def _read(code: str, path: Path, test_data: bool) -> tuple[Release, StateHeader]:
    if not path.is_file():
        raise FetchError(f"there is no file {path}")
    release, header = read_state(path, f"{STATES[code]}, 2020 census")
    if release.tree.ids[1].to_pylist() != [code]:
        raise InputError.at("", "it is of another state")
    total, published = release.counts[0].totals()[0], POPULATIONS[code]
    if total != published and not test_data:
        raise InputError.at("", f"its blocks hold {total:,.0f} people, and the census counted {published:,}")
    return replace(
        release, spec=release.spec.model_copy(update={"test_data": bool(total != published)})
    ), header
