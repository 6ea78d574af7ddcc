"""The tagger beside `pycrfsuite.Tagger` and rjieba. `--data` may be a file of real posts."""

import asyncio
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
import pycrfsuite
import rjieba

from benchmarks import harness
from benchmarks.harness import GEOKIN, SCALE, Row, best_s, measure_command
from deploy.kafka.local import LocalKafka
from geokin.kafka.progress import caught_up
from geokin.readers.posts import read_posts
from geokin.readers.tally import Tally
from geokin.settings import Settings
from geokin_models.pois.index import Pois
from geokin_models.simulation.world import World, simulate
from geokin_models.tagger.examples import Example
from geokin_models.tagger.tagger import Tagger
from geokin_models.tagger.training import Recipe, export, train_crfsuite
from tests.streams.kafka.deployment import Deployment

POSTS = 100_000
SAMPLE_POSTS = 2_000  # for the slow contenders
PADDING_WORDS = 16
ONE_THREAD_POSTS = 100  # in a call: too few for the tagger to share among threads

# What a user of rjieba would write in place of `geokin tag`.
RJIEBA_SCRIPT = """
import json, sys, rjieba
for line in open(sys.argv[1], encoding="utf-8"):
    post, words, start = json.loads(line), [], 0
    for word, tag in rjieba.tag(post["text"]):
        if tag == "ns":
            words.append({"text": word, "start": start, "end": start + len(word)})
        start += len(word)
    print(json.dumps({"id": post["id"], "text": post["text"], "words": words}, ensure_ascii=False))
"""


def simulated_posts(world: World, count: int, tagger: Tagger) -> pl.DataFrame:
    """The simulator's few sentences would fit any cache, so each gets words drawn from a dictionary by frequency."""
    padding = tagger.model.lexicon.babble(count, PADDING_WORDS, seed=5)
    posts = world.posts.drop("spans").sample(count, with_replacement=True, seed=5).sort("time")
    return posts.with_columns(id=pl.int_range(count).cast(pl.String), text=pl.col("text") + "，" + pl.Series(padding))


def real_posts(path: Path, count: int) -> pl.DataFrame:
    texts = [post.text for posts in read_posts(path, Settings.of().input, Tally(), text_only=True) for post in posts]
    rows = [(str(n), f"u{n % 1000}", 1.7e9 + n, texts[n % len(texts)], 31.23, 121.47) for n in range(count)]
    return pl.DataFrame(rows, ["id", "user", "time", "text", "lat", "lon"], orient="row")


def run(size: str, data: Path | None) -> Iterator[Row]:
    tagger, world, count = Tagger.load(), simulate(300, 14, seed=5), round(POSTS * SCALE[size])
    posts = real_posts(data, count) if data and data.is_file() else simulated_posts(world, count, tagger)
    texts = posts["text"].to_list()
    label = f"{count:,} posts of {sum(map(len, texts)) / count:.0f} characters"
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "posts.jsonl")
        posts.write_ndjson(path)
        if size == "usual":
            yield from _beside_crfsuite(tagger, texts[:SAMPLE_POSTS], Path(scratch, "crf"))
        yield from _beside_rjieba(tagger, world, posts, label, repeats=1 if size == "large" else 3)

        measure_command([*GEOKIN, "tag", __file__])  # compiles
        seconds, peak_mb = measure_command([*GEOKIN, "tag", path])
        script_s, _ = measure_command([GEOKIN[0], "-c", RJIEBA_SCRIPT, path])
        yield Row(
            "Tagging", "CLI", label, count / seconds, "posts/s", peak_mb, "a script on rjieba", script_s / seconds
        )
        rate = count / _worker_s(path, Path(scratch))
        yield Row(
            "Tagging", "Kafka", label, rate, "posts/s", None, "a script on rjieba, from a file", rate * script_s / count
        )


def _beside_crfsuite(tagger: Tagger, texts: list[str], path: Path) -> Iterator[Row]:
    """One model, trained here, through both decoders. CRFsuite is handed its features, while geokin finds its own."""
    tagged = zip(texts, tagger.tag(texts), strict=True)
    examples = [Example(text, [(word.start, word.end) for word in words]) for text, words in tagged]
    recipe = Recipe(tagger.model.lexicon, tagger.model.templates, parameters={"c1": 0.05, "max_iterations": 20})
    attributes = train_crfsuite(examples, recipe, path)
    ours, items = Tagger(export(path, attributes), tagger.settings), list(attributes.items(examples))
    with pycrfsuite.Tagger().open(str(path)) as crfsuite:
        theirs_s = best_s(lambda: deque(map(crfsuite.tag, items), 0))
    label, against = f"{len(texts):,} posts", "pycrfsuite.Tagger, given its features"
    for feature, seconds in (
        ("Tagging", best_s(lambda: ours.tag(texts))),
        ("Tagging, a post per call", best_s(lambda: [ours.tag([text]) for text in texts])),
    ):
        yield Row(feature, "Python", label, len(texts) / seconds, "posts/s", None, against, theirs_s / seconds)


def _beside_rjieba(tagger: Tagger, world: World, posts: pl.DataFrame, label: str, repeats: int) -> Iterator[Row]:
    """Beside `rjieba.tag` with its results thrown away unread, and beside it doing the same job."""
    texts, with_pois = posts["text"].to_list(), Tagger.load(pois=Pois.from_frame(world.pois))
    lat, lon = posts["lat"].to_numpy(), posts["lon"].to_numpy()
    parts = [texts[first : first + ONE_THREAD_POSTS] for first in range(0, len(texts), ONE_THREAD_POSTS)]
    with_pois.tag(texts[:SAMPLE_POSTS], lat[0], lon[0])  # compiles
    rjieba.tag(texts[0])  # loads its dictionary
    timed = partial(best_s, repeats=repeats)
    bare_s, job_s = timed(lambda: deque(map(rjieba.tag, texts), 0)), timed(lambda: list(map(_rjieba_words, texts)))
    ours_s, alone_s = timed(lambda: tagger.tag(texts)), timed(lambda: list(map(tagger.tag, parts)))
    resolving_s = timed(lambda: with_pois.tag(texts, lat, lon))
    bare, job = "rjieba.tag, results unread", "rjieba.tag, places with offsets"
    for feature, seconds, against, theirs_s in (
        ("Tagging", ours_s, bare, bare_s),
        ("Tagging", ours_s, job, job_s),
        ("Tagging on one thread", alone_s, bare, bare_s),
        ("Tagging on one thread", alone_s, job, job_s),
        ("Tagging and resolving", resolving_s, job, job_s),
    ):
        yield Row(feature, "Python", label, len(texts) / seconds, "posts/s", None, against, theirs_s / seconds)


def _rjieba_words(text: str) -> list[tuple[str, int]]:
    words, start = [], 0
    for word, tag in rjieba.tag(text):
        if tag == "ns":
            words.append((word, start))
        start += len(word)
    return words


def _worker_s(posts: Path, folder: Path) -> float:
    """From a worker's being ready until it is first seen to have committed a backlog of posts."""
    with LocalKafka(light=False) as cluster:
        settings = Settings.of(kafka={"broker": cluster.address})
        with Deployment(settings.kafka, folder) as deployment:
            measure_command([*GEOKIN, "replay", "--posts", posts, "--broker", cluster.address])
            deployment.worker()
            started, moments = time.perf_counter(), []

            def note(waiting_for: str) -> None:
                if waiting_for.endswith("records"):
                    moments.clear()
                else:
                    moments.append(time.perf_counter())

            asyncio.run(caught_up(settings, note))
            return min([*moments, time.perf_counter()]) - started


if __name__ == "__main__":
    harness.main(run)
