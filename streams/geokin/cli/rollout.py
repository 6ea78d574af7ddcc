from pathlib import Path

import click

from geokin.cli import options
from geokin.settings import Settings


@click.command("rollout")
@options.model_option
@options.with_settings(options.KAFKA_SHORTCUTS)
def command(settings: Settings, model: Path | None) -> None:
    """Let workers start with another model or other ranking settings. Give it the new workers' options.

    The running workers go on until the first new one starts, and then stop. Histories are kept, and ranked anew.
    """
    from geokin.kafka.connection import run_command
    from geokin.kafka.deployment import announce

    loaded = options.load_model(model)
    if differences := run_command(announce(settings, loaded.id if loaded else None)):
        said = f"Announced: {differences}.\nNow start workers with these options; the old ones will stop."
    else:
        said = "The deployment has this model and these settings already."
    click.echo(said, err=True)
