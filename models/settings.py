"""The settings for reaching a model, and for sampling from it."""

from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, field_validator

from .local.catalog import Engine


def _one_or_many(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [item for position, item in enumerate(items) if item not in items[:position]]


OneOrMany = BeforeValidator(_one_or_many)
Names = Annotated[tuple[str, ...], OneOrMany]


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Sampling(Spec):
    temperature: float = Field(default=1.0, ge=0, le=2)
    top_p: float = Field(default=1.0, gt=0, le=1)
    max_tokens: int = Field(default=512, ge=1)


class ModelSettings(Spec):
    model: str | None = None
    engine: Engine | None = None
    base_url: Names = ()
    api_key_env: str = Field(default="OPENAI_API_KEY", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    extra_body: dict[str, JsonValue] = {}
    concurrency: int | None = Field(default=None, ge=1, le=100_000)
    timeout: float = Field(default=300, gt=0)
    retries: int = Field(default=8, ge=0)

    @field_validator("base_url")
    @classmethod
    def _check_addresses(cls, addresses: tuple[str, ...]) -> tuple[str, ...]:
        for address in addresses:
            parts = urlsplit(address)
            if "@" in address or parts.query:
                raise ValueError("an address is stored, so it may hold no password or query; use --api-key-env")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError(f"{address!r} is not an address like http://localhost:8000/v1")
        return tuple(dict.fromkeys(address.rstrip("/") for address in addresses))

    @field_validator("extra_body")
    @classmethod
    def _leave_own_fields_alone(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        own = {"model", "messages", "stream", "n", "seed", "max_completion_tokens", *Sampling.model_fields}
        if taken := own & body.keys():
            raise ValueError(f"biasgraph sets {min(taken)!r} itself; use its own flag or setting")
        return body
