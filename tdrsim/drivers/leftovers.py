"""Settings left by an earlier user that would make live what the bench file does not name."""

from typing import Any

from tdrsim.drivers.driver import Driver
from tdrsim.drivers.scpi import Setting


def require(driver: Driver[Any, Any], harmless: Setting, danger: str) -> None:
    """Refuse unless the instrument is already set so. It may be another's work, so it is left."""
    reply = driver.link.query(str(harmless.query))
    if not harmless.confirmed_by(reply):
        raise driver.refusal(
            f"{danger} ({harmless.query} gives {reply[:60]}). If nobody needs that, change it on "
            f"the instrument, or send it `{harmless.command}`."
        )
