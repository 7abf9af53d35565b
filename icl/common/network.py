"""Whether the Hugging Face Hub can be reached. Its own client retries for half a minute before it says no."""

from contextlib import suppress

import huggingface_hub

TIMEOUT = 5  # seconds


def hub_answers() -> bool:
    with suppress(Exception):  # each HTTP library that the client has used has its own types
        huggingface_hub.get_session().head(huggingface_hub.constants.ENDPOINT, timeout=TIMEOUT)
        return True
    return False
