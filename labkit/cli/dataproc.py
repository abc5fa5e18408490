import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from labkit.cluster import dataproc

_name = click.argument("name", default=dataproc.NAME)
_yes = click.option("--yes", is_flag=True, help="Do not ask first.")


def _common(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--dry-run", is_flag=True, help="Print the gcloud command, and stop."),
        click.option("--project", help="[default: gcloud's own]"),
        click.option("--region", help="Such as us-central1. [default: gcloud's dataproc/region]"),
    ):
        command = option(command)
    return command


def _run(words: list[str], dry_run: bool, question: str | None = None) -> None:
    click.echo(shlex.join(words), err=not dry_run)
    if not dry_run:
        dataproc.find_gcloud()
        if question:
            click.confirm(question, abort=True, err=True)
        dataproc.run(words)


@click.group()
def command() -> None:
    """Rent a cluster from Google Cloud, and run jobs on it. This costs money.

    \b
    Example:
      labkit dataproc create --region us-central1 --dry-run
    """


@command.command()
@_name
@click.option("--workers", default=dataproc.WORKERS, show_default=True)
@click.option("--worker-type", default=dataproc.WORKER_TYPE, show_default=True)
@click.option("--image", default=dataproc.IMAGE, show_default=True)
@click.option(
    "--max-idle",
    default=dataproc.MAX_IDLE,
    show_default=True,
    help="The cluster deletes itself after this long with no job.",
)
@click.option(
    "--flag", "more", multiple=True, metavar="--FLAG=VALUE", help="Any other flag for gcloud."
)
@_common
@_yes
def create(name: str, dry_run: bool, yes: bool, **options: Any) -> None:
    """Create a cluster, which deletes itself when it is left idle.

    \b
    Example:
      labkit dataproc create --workers 2 --region us-central1
    """
    question = (
        f"Google will charge for {options['workers'] + 1} machines until the cluster is deleted, "
        f"or has been idle for {options['max_idle']}. Create it?"
    )
    _run(dataproc.create(name, **options), dry_run, None if yes else question)


# There is no -h, which click would find in the middle of a job's flag such as -threshold.
@command.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("job")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.option("--cluster", "name", default=dataproc.NAME, show_default=True)
@click.option("--py-file", "py_files", multiple=True, help="A module or zip that the job imports.")
@click.option("--conf", "settings", multiple=True, metavar="KEY=VALUE", help="A Spark setting.")
@_common
def submit(job: str, arguments: tuple[str, ...], dry_run: bool, **options: Any) -> None:
    """Run a script or a labkit job on the cluster, and send labkit with it.

    JOB is a .py file, or wordcount, bigrams, pagerank, analyze or graph. Flags that are not listed
    here go to the job, as does everything after --.

    \b
    Examples:
      labkit dataproc submit scripts/page_rank.py gs://my-bucket/links.txt
      labkit dataproc submit wordcount -input gs://my-bucket/books -output gs://my-bucket/counts
    """
    _run(dataproc.submit(job, arguments, **options), dry_run)


@command.command()
@_name
@_common
@_yes
def delete(name: str, dry_run: bool, yes: bool, **place: Any) -> None:
    """Delete a cluster, and so stop paying for it.

    \b
    Example:
      labkit dataproc delete --region us-central1
    """
    question = f"Delete the cluster {name}, and all that is in its HDFS? Buckets are kept."
    _run(dataproc.delete(name, **place), dry_run, None if yes else question)


@command.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def bundle(folder: Path) -> None:
    """Write the files that submit uploads, for use on EMR, YARN or Kubernetes.

    \b
    Example:
      labkit dataproc bundle ship
    """
    for path in dataproc.bundle(folder):
        click.echo(path)
