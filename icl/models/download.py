"""Weights that are published at a plain address rather than on the Hub."""

from pathlib import Path

import huggingface_hub
import requests
from tqdm import tqdm

from icl.common.errors import IclError, brief
from icl.common.files import fingerprint, replacing


def path_of(url: str) -> Path:
    return huggingface_hub.cached_assets_path("icl") / f"{fingerprint(url)}.pt"


def fetch(url: str) -> Path:
    path = path_of(url)
    if not path.is_file():
        try:
            with requests.get(url, stream=True, timeout=(5, 60)) as response:
                response.raise_for_status()
                with replacing(path) as file:
                    file.writelines(tqdm(response.iter_content(2**20), desc="Downloading", unit="MB", leave=False))
        except OSError as error:  # includes every error of requests
            raise IclError(
                f"Cannot download {url} ({brief(error)}).\nCheck the network and the disk, or save the file as {path}."
            ) from error
    return path
