"""Files in, a folder of results out: what `geokin run` does."""

import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from geokin.embedded import Results, run
from geokin.fitting import to_standard_error
from geokin.readers.history import read_fixes, read_visits
from geokin.readers.pois import read_pois
from geokin.readers.posts import read_posts
from geokin.readers.tally import Tally
from geokin.settings import Settings
from geokin_models.semantic.model import Model
from geokin_schemas.outputs import Topic

REPORT = "report.html"
UNLISTED = "unlisted.jsonl"
USERS_NAMED = 5

Paths = Sequence[Path]


def run_files(
    settings: Settings, folder: Path, inputs: Paths, visits: Paths, posts: Paths, pois: Paths, model: Model | None
) -> tuple[Results, Tally]:
    """An earlier run's files are replaced only once this one has its results."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as rejects:
        tally = Tally(lambda reject: rejects.writelines(_lines([reject])), progress=sys.stderr.isatty())
        results = run(
            settings,
            read_fixes(inputs, settings.input, tally),
            read_visits(visits, settings.input, tally, inputs=inputs),
            read_posts(posts, settings.input, tally) if posts else None,
            model=model,
            pois=read_pois(pois, settings, say=to_standard_error) if pois else None,
            tally=tally,
        )
        rejects.seek(0)
        with (folder / f"{Topic.REJECTED}.jsonl").open("wb") as file:
            shutil.copyfileobj(rejects, file)
    files: dict[str, Iterable[object]] = {
        f"{Topic.STAYS}.jsonl": results.stays,
        f"{Topic.SIMILAR_USERS}.jsonl": results.similar_users,
        f"{Topic.RECOMMENDATIONS}.jsonl": results.recommendations,
        f"{Topic.LOCATION_WORDS}.jsonl": results.location_words,
        UNLISTED: ({"user": user, "reason": reason} for user, reason in results.unlisted.items()),
    }
    for name, records in files.items():
        with (folder / name).open("wb") as file:
            file.writelines(_lines(records))
    results.write_report(folder / REPORT)
    return results, tally


def summary(results: Results, folder: Path) -> Iterator[str]:
    """Lines that say what a run found, and who got no list."""
    listed = sum(bool(record.similar) for record in results.similar_users)
    advised = sum(bool(record.places) for record in results.recommendations)
    yield f"{len(results.stays):,} stays of {len({stay.user for stay in results.stays}):,} users"
    yield f"{listed:,} users have similar users, and {advised:,} have recommendations"
    by_reason = defaultdict(list)
    for user, reason in results.unlisted.items():
        by_reason[reason].append(user)
    for reason, users in by_reason.items():
        named = ", ".join(map(repr, users[:USERS_NAMED])) + (f" and more in {UNLISTED}" * (len(users) > USERS_NAMED))
        yield f"  no list for {len(users):,} ({named}): {reason}"
    if results.location_words:
        words = sum(len(post.words) for post in results.location_words)
        yield f"{words:,} location words in {len(results.location_words):,} posts"
    yield f"The results are in {folder}; open {folder / REPORT} to look at them"


def _lines(records: Iterable[object]) -> Iterator[bytes]:
    return (msgspec.json.encode(record) + b"\n" for record in records)
