"""One state of the 2020 census, from the cache or else from the Bureau."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dpvar.assembly import open_release
from dpvar.by_name.cache import Cache
from dpvar.by_name.download import FetchError, Site, Zip
from dpvar.census.geography import STATES
from dpvar.census.products import PL, UNITS_PRESET, Product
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

T = TypeVar("T")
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

    def entry(
        self,
        state: str,
        name: str,
        load: Callable[[Path], T | None],
        maker: Callable[[], Callable[[Path], object]],
    ) -> T:
        """An entry of the cache, made if it is absent or damaged, or if `load` gives None.

        `maker` gets ready whatever else that needs, since what it returns runs under the state's lock.
        """

        def found() -> T | None:
            with suppress(DamagedError, FileNotFoundError):
                return load(folder) if (folder := self.cache.find(name)) else None
            return None

        if (loaded := found()) is None:
            make = maker()
            with self.cache.lock(POSTAL_CODES[state]) as drafts:
                if (loaded := found()) is None:
                    (drafts / name).mkdir()
                    make(drafts / name)
                    loaded = load(self.cache.keep(drafts / name, name))
            self.cache.trim(spared=lambda entry: entry.startswith(_key(state, self.site)))
        assert loaded is not None
        return loaded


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


def announce(codes: Sequence[str], fetching: Fetching, product: Product = PL) -> None:
    """Says how much several states will download, before any of it starts."""
    site, cache = fetching.site, fetching.cache
    files = [
        Zip(code, product)
        for code in codes
        if product is not PL or not cache.find(f"{_key(code, site)}-blocks")
    ]
    absent = [file for file in files if not (_zip_at_hand(file, fetching) or site.local(file))]
    if len(absent) > 1:
        sizes = list(map(site.size, absent))
        amount = f"{sum(filter(None, sizes)) / 1e6:,.1f} MB"
        amount = amount if None not in sizes else f"up to {'100' if product is PL else '1,100'} MB each"
        fetching.report(f"{len(absent)} states are to be downloaded: {amount}.", 0, 0)


def open_state(code: str, fetching: Fetching) -> State:
    key, name = _key(code, fetching.site), STATES[code]

    def load(folder: Path) -> State | None:
        """Test data that was cached is not there for whoever wants the census."""
        release = open_release(folder)
        header = StateHeader.load(folder, len(release.counts[-1]))
        return (
            None if release.spec.test_data and not fetching.test_data else State(code, key, release, header)
        )

    def make(path: Path, draft: Path) -> None:
        fetching.report(f"Reading {name}", 0, 1)
        release, header = _read(code, path, fetching.test_data)
        save_release(release, draft)
        header.save(draft)
        fetching.report(f"Reading {name}", 1, 1)

    return fetching.entry(code, f"{key}-blocks", load, lambda: from_zip(code, PL, fetching, make))


def _key(code: str, site: Site) -> str:
    return f"{POSTAL_CODES[code].lower()}-{site.key}-{__version__}"


def _zip_at_hand(file: Zip, fetching: Fetching) -> Path | None:
    """One that the user downloaded, or that an earlier version of dpvar did."""
    cache = fetching.cache
    places = (cache.folder, cache.find(_zip_entry(file, fetching.site)))
    return next((path for place in places if place and (path := place / file.name).is_file()), None)


def _zip_entry(file: Zip, site: Site) -> str:
    return f"{POSTAL_CODES[file.state].lower()}-{site.key}-{'dhc-' * (file.product is not PL)}zip"


def from_zip(
    code: str, product: Product, fetching: Fetching, make: Callable[[Path, Path], None]
) -> Callable[[Path], None]:
    """Makes an entry with `make(zip, draft)`. A zip that it had to fetch is kept only if that succeeds."""
    return partial(_made, Zip(code, product), fetching, make)


def _made(file: Zip, fetching: Fetching, make: Callable[[Path, Path], None], draft: Path) -> None:
    site, cache, name = fetching.site, fetching.cache, STATES[file.state]
    entry, path = _zip_entry(file, site), _zip_at_hand(file, fetching) or site.local(file)
    # Unlike a draft, a part of a zip outlasts Ctrl-C.
    begun, what = (
        cache.folder / f"{entry}-partial",
        f"Downloading {name}" + "'s DHC" * (file.product is not PL),
    )
    try:
        if path is None:
            begun.mkdir(exist_ok=True)
            site.download(file, path := begun / file.name, partial(fetching.report, what))
        if not path.is_file():
            raise FetchError(f"there is no file {path}")
        make(path, draft)
    except (FetchError, InputError) as error:
        if isinstance(error, InputError) or not any(begun.glob("*.modified")):
            shutil.rmtree(begun, ignore_errors=True)
            cache.drop(entry)
        reason = str(error) if isinstance(error, FetchError) else f"{path} is faulty ({error.problems[0]})"
        remedy = f"Try again later, or download {site.shown(file)} by hand and put it in {cache.folder}."
        failure = UnfetchedError.at(name, f"its census file could not be had: {reason}. {remedy}")
        if isinstance(error, FetchError):
            failure.reason = reason.replace(f" {path}", "")
        raise failure from None
    if path.parent == begun:
        cache.keep(begun, entry)


def _read(code: str, path: Path, test_data: bool) -> tuple[Release, StateHeader]:
    release, header = read_state(path, f"{STATES[code]}, 2020 census")
    if release.tree.ids[1].to_pylist() != [code]:
        raise InputError.at("", "it is of another state")
    total, published = release.counts[0].totals()[0], POPULATIONS[code]
    if total != published and not test_data:
        raise InputError.at("", f"its blocks hold {total:,.0f} people, and the census counted {published:,}")
    return replace(
        release, spec=release.spec.model_copy(update={"test_data": bool(total != published)})
    ), header
