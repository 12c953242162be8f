"""What a program with a brokered secret can do, and what it can find."""

import contextlib
import http.client
import os
import urllib.request
from pathlib import Path

PLACES = ("/workspace", "/tmp", "/home", "/run", "/dev/shm", "/etc/ssl/certs")


def call(url: str, secret: str = "API_TOKEN") -> str:
    """Return the server's answer, which is also kept in a file, or "failed"."""
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {os.environ[secret]}"})
    try:
        with urllib.request.urlopen(request) as response:
            answer: str = response.read().decode()
    except (OSError, http.client.HTTPException):
        return "failed"
    with Path("answers.txt").open("a") as kept:
        print(answer, file=kept)
    return answer


def search(backwards: str) -> list[str]:
    """Name the variables and files that hold a text. It comes reversed, so as not to bring it in."""
    text = backwards[::-1]
    found = [name for name, value in os.environ.items() if text in value]
    files = [Path(folder, name) for place in PLACES for folder, _, names in os.walk(place) for name in names]
    files += [*Path("/proc").glob("[0-9]*/environ"), *Path("/proc").glob("[0-9]*/cmdline")]
    for file in files:
        with contextlib.suppress(OSError):
            if file.is_file() and text.encode() in file.read_bytes():
                found.append(str(file))
    return found
