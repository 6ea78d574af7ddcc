"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from itertools import chain, pairwise
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from deploy.kafka.local import reserve_port
from geokin.cli.main import main
from geokin.settings import load_settings
from tests.samples import write_samples

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}

# Any page that is not named here has its commands run on the samples, with no broker.
IN_A_SHELL = ["tutorial.md", "service.md"]
ON_KAFKA = [["README.md", "model.md", "privacy.md"], ["topics.md"]]  # each list's first page starts the worker
ON_OUTSIDE_DATA = ["figures.md"]
SMALLER = ["--users", "24", "--days", "9", "--interval", "300"]  # of an option given twice, the last counts


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text("utf-8"), re.M | re.S)


def commands(page):
    """Each geokin command of a page: what is echoed into it, whether it runs in a container, and its arguments."""
    script = "".join(blocks(page, "sh")).replace("\\\n", "")
    pattern = r"^(?:echo '(.*)' \| |\w+=\$\()?(?:geokin|(docker compose .* run --rm \w+)) ([^)&\n]*)"
    found = re.findall(pattern, script, re.M)
    assert len(found) >= len(re.findall(r"^[^#\n]*\bgeokin ", script, re.M)), "a command is in an unknown form"
    return [(echoed, bool(docker), shlex.split(line, comments=True)) for echoed, docker, line in found]


def variables_of(kafka):
    return {f"GEOKIN_KAFKA_{name.upper()}": str(getattr(kafka, name)) for name in ("broker", "prefix", "partitions")}


def shell(script, folder, kafka):
    """Runs it as typed, with the tests' broker as the default one. Its background jobs end with it."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-ec", f"trap 'kill $(jobs -p); wait' EXIT\n{script}"]
    environment = os.environ | variables_of(kafka) | {"PATH": path}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_tutorial_and_the_pages_that_build_on_it(kafka, tmp_path, monkeypatch):
    with ExitStack() as reservation:
        port = reserve_port(reservation)
    service = blocks("service.md", "sh")[0].replace("8080", str(port)).replace("127.0.0.1:9092", kafka.broker)
    start, _, ask = service.rpartition("curl")
    wait = f"until curl -fs 127.0.0.1:{port}/ready; do sleep 0.2; done\n"
    script = [*blocks("tutorial.md", "sh"), start.replace("curl", wait + "curl --fail --retry 9 --retry-all-errors")]
    said = shell(
        "".join([*script, f"geokin replay --wait\ncurl --fail --retry 9 --retry-all-errors {ask}"]), tmp_path, kafka
    )
    assert '"arrived_at":"2024-05-01T00:00:00Z"' in said
    from_file, from_kafka = (line.partition('"v"')[0] for line in said.splitlines() if line.startswith('{"user":"u00"'))
    assert from_file == from_kafka
    assert '"user":"ann","stays":[{' in said
    monkeypatch.chdir(tmp_path)
    for page in "tutorial.md", "model.md", "tagger.md":
        for example in blocks(page, "python"):
            exec(example, {})
    assert (tmp_path / "report.html").exists()


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    write_samples(folder := tmp_path_factory.mktemp("samples"))
    return folder


@pytest.fixture
def among_samples(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "samples"))


def run(arguments, echoed="", environment=None):
    arguments = arguments + SMALLER * (arguments[0] == "simulate")
    result = CliRunner().invoke(main, arguments, echoed, environment, catch_exceptions=False)
    assert result.exit_code == 0, f"{arguments}: {result.output}"
    assert result.output, arguments


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands_and_their_options_exist(page, monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda _, value, *__: value)
    for *_, arguments in commands(page):
        command = main
        while isinstance(command, click.Group):
            _, command, arguments = command.resolve_command(click.Context(command), arguments)
        command.make_context("geokin", arguments)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) and page not in [*IN_A_SHELL, *ON_OUTSIDE_DATA, *chain(*ON_KAFKA)]],
)
def test_commands_run_on_files(page, among_samples):
    for echoed, in_container, arguments in commands(page):
        if not in_container:
            run(arguments, echoed)


@pytest.mark.parametrize("pages", ON_KAFKA, ids=lambda pages: pages[0])
def test_commands_run_on_kafka(pages, among_samples, kafka, deployment):
    ours = {"--broker": kafka.broker, "--prefix": kafka.prefix}
    for echoed, _, written in chain(*map(commands, pages)):
        arguments = [ours.get(option, value) for option, value in pairwise(["", *written])]
        if arguments[0] == "worker":
            deployment.worker(*arguments[1:])
        else:
            run(arguments, echoed, variables_of(kafka))


def test_settings_files_load(tmp_path):
    examples = [example for page in PAGES for example in blocks(page, "toml")]
    assert examples
    for example in examples:
        (tmp_path / "geokin.toml").write_text(example, "utf-8")
        assert load_settings(tmp_path / "geokin.toml") != load_settings()


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_to_files_and_headings(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}, link
