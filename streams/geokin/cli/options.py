"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from geokin.settings import load_settings
from geokin_schemas.settings import Preset

if TYPE_CHECKING:
    from geokin_models.semantic.model import Model

Command = Callable[..., Any]
Paths = tuple[Path, ...]

EXISTING = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

# A shortcut is a flag that stands for `--set NAME=VALUE`: flag -> (setting, metavar, help).
Shortcuts = dict[str, tuple[str, str, str]]

FILE_SHORTCUTS: Shortcuts = {
    "timezone": ("input.timezone", "ZONE", "The zone of times that name none, such as UTC or Asia/Shanghai."),
    "columns": ("input.columns", "NAMES", "The columns of a file with no header, such as user,time,lon,lat."),
    "datum": ("input.datum", "DATUM", "The datum of fixes, visits and posts: wgs84, gcj02 or bd09."),
}
KAFKA_SHORTCUTS: Shortcuts = {
    "broker": ("kafka.broker", "HOST:PORT", "A Kafka broker.  [default: 127.0.0.1:9092]"),
    "prefix": ("kafka.prefix", "NAME", "Names the consumer group and starts every topic's name.  [default: geokin]"),
}

inputs_argument = click.argument("inputs", nargs=-1, type=EXISTING, metavar="[INPUT]...")
visits_option = click.option("--visits", type=EXISTING, multiple=True, help="Ready-made stays or check-ins.")
posts_option = click.option("--posts", type=EXISTING, multiple=True, help="Posts.")
pois_option = click.option(
    "--pois",
    type=click.Path(path_type=Path),
    multiple=True,
    metavar="[DATUM:]FILE",
    help="POIs. Repeat it for several sources.",
)
model_option = click.option("--model", type=EXISTING, envvar="GEOKIN_MODEL", help="A folder made by `geokin fit`.")


def with_settings(*groups: Shortcuts) -> Callable[[Command], Command]:
    """Adds `--preset`, `--config`, `--set` and the shortcuts, and passes the command their result as `settings`."""
    shortcuts = {flag: shortcut for group in groups for flag, shortcut in group.items()}

    def decorate(function: Command) -> Command:
        @click.option("--preset", type=click.Choice(get_args(Preset)), help="What counts as similar.  [default: ties]")
        @click.option("--config", type=EXISTING, envvar="GEOKIN_CONFIG", help="A TOML file of settings.")
        @click.option("--set", "changes", multiple=True, metavar="NAME=VALUE", help="Change one setting.")
        @wraps(function)
        def command(preset: str | None, config: Path | None, changes: tuple[str, ...], **arguments: Any) -> Any:
            given = {name: value for name, _, value in (change.partition("=") for change in changes)}
            flags = {name: arguments.pop(flag.replace("-", "_")) for flag, (name, _, _) in shortcuts.items()}
            given |= {name: value for name, value in (flags | {"preset": preset}).items() if value is not None}
            return function(settings=load_settings(config, given), **arguments)

        for flag, (_, metavar, text) in shortcuts.items():
            command = click.option(f"--{flag}", metavar=metavar, help=text)(command)
        return command

    return decorate


def refuse_both(pois: Paths, model: Path | None) -> None:
    if pois and model:
        raise click.UsageError("give --pois to fit a model, or --model to use one, but not both")


def load_model(folder: Path | None) -> "Model | None":
    if folder is None:
        return None
    from geokin_models.semantic.model import Model

    return Model.load(folder)
