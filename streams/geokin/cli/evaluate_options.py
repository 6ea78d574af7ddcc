"""What `evaluate ties` and `evaluate places` share."""

from functools import wraps
from pathlib import Path
from typing import Any

import click

from geokin.cli import options
from geokin.cli.options import Command, Paths
from geokin.settings import Settings


def with_population(function: Command) -> Command:
    """Adds the shared options, and passes the command `population` in place of the files and settings."""

    @options.inputs_argument
    @options.visits_option
    @options.pois_option
    @options.model_option
    @click.option(
        "--half",
        type=click.Choice(["all", "tuning", "held-out"]),
        default="all",
        help="Judge half of the users: choose settings on one half and report the other.",
    )
    @click.option("--sample", type=click.IntRange(1), default=5000, show_default=True, help="The most users to judge.")
    @click.option("-o", "--output", type=options.FOLDER, help="A folder for the tables and each user's figures.")
    @options.with_settings(options.FILE_SHORTCUTS)
    @wraps(function)
    def command(settings: Settings, inputs: Paths, visits: Paths, pois: Paths, model: Path | None, **rest: Any) -> None:
        if not (inputs or visits):
            raise click.UsageError("give a file or folder of fixes, or --visits")
        options.refuse_both(pois, model)
        if not (pois or model):
            if not settings.similarity.places:
                raise click.UsageError("this score is semantic alone, so it needs --pois or --model")
            click.echo("With no --pois or --model, only the place layers are judged", err=True)
        if rest["output"]:
            rest["output"].mkdir(parents=True, exist_ok=True)  # now, lest a long run end with nowhere to write
        from geokin.evaluation.population import Population

        function(population=Population(settings, inputs, visits, pois, options.load_model(model)), **rest)

    return command
