import click


@click.group()
def command() -> None:
    """Run Spark's standalone cluster on this machine.

    \b
    Example:
      export LABKIT_MASTER="$(labkit cluster up --workers 2)"
      labkit wordcount book.txt
      labkit cluster down
    """


@command.command()
@click.option("--workers", type=click.IntRange(min=1), default=2, show_default=True)
@click.option(
    "--cores", type=click.IntRange(min=1), default=1, show_default=True, help="Of each worker."
)
@click.option("--memory", default="1g", show_default=True, help="Of each worker.")
@click.option(
    "--port",
    type=click.IntRange(1024, 65535),
    default=7077,
    show_default=True,
    help="The master's. If it is taken, the next free one is used.",
)
def up(workers: int, cores: int, memory: str, port: int) -> None:
    """Start a master and its workers, and print the master's URL.

    \b
    Example:
      labkit cluster up --workers 3 --memory 2g
    """
    from labkit.cluster import running

    record = running.up(workers, cores, memory, port)
    click.echo(f"The cluster is up until `labkit cluster down`. See it at {record.ui}", err=True)
    print(record.master)


@command.command()
def status() -> None:
    """Show the workers and what runs on them. Exits with 1 if no cluster is up.

    \b
    Example:
      labkit cluster status
    """
    from labkit.cluster import running

    lines = running.status()
    print("\n".join(lines or ["No cluster is up."]))
    raise click.exceptions.Exit(0 if lines else 1)


@command.command()
def down() -> None:
    """End what `up` started, and nothing else.

    \b
    Example:
      labkit cluster down
    """
    from labkit.cluster import running

    print("The cluster is down." if running.down() else "No cluster is up.")
