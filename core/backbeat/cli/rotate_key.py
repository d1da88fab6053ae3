"""`backbeat rotate-fernet-key`."""

import click

from backbeat.cli.common import open_client
from backbeat.errors import InvalidInputError


@click.command("rotate-fernet-key")
def rotate_key() -> None:
    """Encrypt every stored secret again, with a new key.

    First give every service both keys, as BACKBEAT_SECRET_KEY=NEW,OLD or as that text in the home's secret.key.
    Afterwards the old key can be taken away.
    """
    from backbeat.store.rotation import encrypt_again

    installation = open_client().installation
    if "," not in installation.servers.secret_key:
        raise InvalidInputError(
            "There is only one key. Give this command and all services BACKBEAT_SECRET_KEY=NEW,OLD."
        )
    with installation.engine.database.session() as session:
        encrypt_again(session, installation.engine.cipher)
    click.echo("Every secret is now encrypted with the first key. The others can be taken away.")
