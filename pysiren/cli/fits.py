from pysiren.cli.common import Commands


def register(commands: Commands) -> None:
    pass
