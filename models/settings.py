"""The settings for reaching a model, and for sampling from it."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, field_validator

from .providers import DEFAULT_KEY_VARIABLE, checked_address, origin_of, parse_name


def one_or_many(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [item for position, item in enumerate(items) if item not in items[:position]]


OneOrMany = BeforeValidator(one_or_many)
Names = Annotated[tuple[str, ...], OneOrMany]
KEY_VARIABLE = r"^([A-Za-z_][A-Za-z0-9_]*)?$"
KeyVariable = Annotated[str, Field(pattern=KEY_VARIABLE)]
MODEL_SETTINGS = ("model", "persona_model", "judge_model")
"""The settings that name a model."""


class Spec(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True, defer_build=True
    )


class Sampling(Spec):
    temperature: float = Field(default=1.0, ge=0, le=2)
    top_p: float = Field(default=1.0, gt=0, le=1)
    max_tokens: int = Field(default=512, ge=1)
    reasoning_tokens: int = Field(default=0, ge=0)
    """Added to max_tokens for a model that is seen to reason."""


class ModelSettings(Spec):
    model: str | None = None
    base_url: Names = ()
    api_key_env: KeyVariable = DEFAULT_KEY_VARIABLE
    server_keys: dict[str, KeyVariable] = {}
    """The variable that holds each server's key. One that `api_key_env` names is entered here, under its server."""
    extra_body: dict[str, JsonValue] = {}
    concurrency: int | None = Field(default=None, ge=1, le=100_000)
    timeout: float = Field(default=300, gt=0)
    retries: int = Field(default=8, ge=0)

    @field_validator("base_url")
    @classmethod
    def _check_addresses(cls, addresses: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(checked_address, addresses)))

    @field_validator("server_keys")
    @classmethod
    def _check_servers(cls, keys: dict[str, str]) -> dict[str, str]:
        return {origin_of(checked_address(address)): variable for address, variable in keys.items()}

    @field_validator(*MODEL_SETTINGS, check_fields=False)
    @classmethod
    def _check_name(cls, name: str | None) -> str | None:
        parsed = parse_name(name or "")
        if parsed.says_where and not parsed.name:
            raise ValueError("name the model too, as in openai:gpt-4o or qwen@http://localhost:8000/v1")
        return f"{parsed.name}@{checked_address(parsed.url)}" if parsed.url else name

    @field_validator("extra_body")
    @classmethod
    def _leave_own_fields_alone(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        own = {
            "model",
            "messages",
            "stream",
            "n",
            "seed",
            "temperature",
            "top_p",
            "max_tokens",
            "max_completion_tokens",
        }
        if taken := own & body.keys():
            raise ValueError(f"biasgraph sets {min(taken)!r} itself; use its own flag or setting")
        return body
