from pathlib import Path

import click

from geokin.cli import options
from geokin.cli.options import Paths
from geokin.settings import Settings


@click.command("run")
@options.inputs_argument
@options.visits_option
@options.posts_option
@options.pois_option
@options.model_option
@click.option("-o", "--output", type=options.FOLDER, required=True, help="The folder for the results.")
@options.with_settings(options.FILE_SHORTCUTS)
def command(
    settings: Settings, inputs: Paths, visits: Paths, posts: Paths, pois: Paths, model: Path | None, output: Path
) -> None:
    """Run the whole pipeline on files, with no broker."""
    if not (inputs or visits or posts):
        raise click.UsageError("give a file or folder of fixes, --visits or --posts")
    options.refuse_both(pois, model)
    if not (pois or model):
        click.echo("With no --pois or --model, the semantic layers and recommendations are off", err=True)
    from geokin.run_folder import run_files, summary

    results, tally = run_files(settings, output, inputs, visits, posts, pois, options.load_model(model))
    click.echo("\n".join([tally.summary(), *summary(results, output)]), err=True)
