import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from geokin.cli import options
from geokin.cli.options import Paths
from geokin.settings import Settings

if TYPE_CHECKING:
    from geokin_schemas.outputs import Stay

_SHORTCUTS = {
    "broker": ("kafka.broker", "HOST:PORT", "Learn from the live histories at this Kafka broker, not from files."),
    "prefix": options.KAFKA_SHORTCUTS["prefix"],
    "seed": ("model.seed", "N", "The same input and seed give the same bytes.  [default: 0]"),
}


@click.command("fit")
@options.inputs_argument
@options.visits_option
@options.pois_option
@click.option("-o", "--output", type=options.FOLDER, required=True, help="The model folder to write.")
@options.with_settings(_SHORTCUTS, options.FILE_SHORTCUTS)
def command(settings: Settings, inputs: Paths, visits: Paths, pois: Paths, output: Path) -> None:
    """Make a model from POIs and, if there are any, stays: the POI index, IDF and the semantic hierarchy."""
    flags = click.get_current_context().params
    live = bool(flags["broker"] or flags["prefix"])
    if not pois:
        raise click.UsageError("give a file of POIs with --pois")
    if live and (inputs or visits):
        raise click.UsageError("give either files of history or --broker, not both")
    from geokin import fitting
    from geokin.readers.pois import read_pois

    index = read_pois(pois, settings, fitting.to_standard_error)
    if live:
        model = fitting.fit_to_live_stays(index, settings)
    else:
        model = fitting.fit_to_stays(index, _stays_in(inputs, visits, settings) if inputs or visits else [], settings)
    model.save(output)
    layers = ", ".join(str(len(names)) for names in model.names)
    click.echo(f"Wrote model {model.id} to {output}; clusters by layer: {layers}", err=True)


def _stays_in(inputs: Paths, visits: Paths, settings: Settings) -> "list[Stay]":
    from geokin.embedded import find_stays
    from geokin.readers.history import read_fixes, read_visits
    from geokin.readers.tally import Tally

    tally = Tally(progress=sys.stderr.isatty())
    history = read_fixes(inputs, settings.input, tally), read_visits(visits, settings.input, tally, inputs=inputs)
    stays = list(find_stays(*history, settings, tally=tally))
    click.echo(tally.summary(), err=True)
    return stays
