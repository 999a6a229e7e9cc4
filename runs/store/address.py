"""A Postgres address, apart from its password, which is kept in this process's memory only."""

import re
from urllib.parse import unquote

from ...errors import InputError

_SECRET_OPTIONS = ("password", "sslpassword")
_secrets: dict[str, dict[str, str]] = {}


def remember_password(address: str) -> str:
    """The address as it may be stored and shown. No message repeats the given one, which may be all password."""
    if not (parts := re.fullmatch(r"postgres(?:ql)?://([^?]*)(?:\?(.*))?", address.strip())):
        raise InputError("--store takes an address like postgresql://USER@HOST:5432/DATABASE.")
    account, _, place = parts[1].rpartition("@")
    user, _, password = account.partition(":")
    secrets, options = {"password": unquote(password)} if password else {}, []
    for option in filter(None, (parts[2] or "").split("&")):
        name, _, value = option.partition("=")
        if unquote(name) in _SECRET_OPTIONS:
            secrets[unquote(name)] = unquote(value)
        else:
            options.append(option)
    if "/" in account or not all(re.fullmatch(r"\w+=[^@]*", option) for option in options):
        raise InputError("The address of --store is unclear. Percent-encode any / ? @ & in it, or use PGPASSWORD.")
    public = f"postgresql://{user and f'{user}@'}{place}" + (f"?{'&'.join(options)}" if options else "")
    if secrets:
        _secrets[public] = secrets
    return public


def secrets_of(address: str) -> dict[str, str]:
    """What was given with this address. Without any, libpq looks in PGPASSWORD and ~/.pgpass."""
    return dict(_secrets.get(address, {}))


def is_loopback(host: str | None) -> bool:
    """Whether a host's name, or a socket's folder, means whichever machine uses it."""
    return not host or host in ("localhost", "::1", "0.0.0.0") or host.startswith(("127.", "/", "@"))
