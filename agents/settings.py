"""The settings that every study shares: which model is asked, and how."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, field_validator

from ..models.local.catalog import Engine
from .prompts import fill, with_defaults

Stage = Literal["persona", "action", "probe", "answer", "rewrite"]
AnswerFormat = Literal["number", "words", "sentence"]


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


class Stages(Spec):
    """Sampling for each kind of call. The temperatures of persona, action and answer are the papers'."""

    persona: Sampling = Sampling(temperature=0.7)
    action: Sampling = Sampling(temperature=0.2)
    probe: Sampling = Sampling(temperature=0.2)
    answer: Sampling = Sampling(temperature=1.0)
    rewrite: Sampling = Sampling(temperature=0.0, max_tokens=1024)


class Price(Spec):
    """Dollars for a million tokens."""

    prompt: float = Field(ge=0)
    completion: float = Field(ge=0)


class Settings(Spec):
    # The model
    model: str | None = None
    engine: Engine | None = None
    base_url: Names = ()
    api_key_env: str = Field(default="OPENAI_API_KEY", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    seed: int = 0
    decode: Literal["free", "constrained", "logprob"] = "free"
    reasons: Literal["all", "needed"] = "all"
    sampling: Stages = Stages()
    extra_body: dict[str, JsonValue] = {}
    fold_system: bool = False

    # What it is told
    prompts: dict[str, str] = Field(default={}, validate_default=True)
    answer_format: AnswerFormat = "words"
    persona_words: int = Field(default=150, ge=10)

    # Methods
    methods: Names = Field(default=("direct",), min_length=1)
    rounds: int = Field(default=3, ge=0, le=20)
    samples: int = Field(default=15, ge=1, le=200)
    panel_samples: int = Field(default=5, ge=1, le=50)
    panel: Names = Field(default=(), max_length=12)
    layout: Literal["paper", "shared"] = "paper"
    stop_on_agreement: bool = False

    # How the work is done. These never change an answer.
    concurrency: int | None = Field(default=None, ge=1, le=100_000)
    timeout: float = Field(default=300, gt=0)
    retries: int = Field(default=8, ge=0)
    budget: int | None = Field(default=None, ge=1)
    price: Price | None = None
    store: str | None = Field(default=None, exclude=True, repr=False)  # It may hold a password.
    ray: str | None = None
    workers: int | None = Field(default=None, ge=1)

    @field_validator("prompts")
    @classmethod
    def _complete_prompts(cls, replacements: dict[str, str]) -> dict[str, str]:
        return with_defaults(replacements)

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

    @field_validator("price", mode="before")
    @classmethod
    def _read_price(cls, price: Any) -> Any:
        if not isinstance(price, str):
            return price
        if not (given := re.fullmatch(r"\$?(\d*\.?\d+)(?:, ?\$?(\d*\.?\d+))?", price.strip())):
            raise ValueError("give dollars for a million tokens in and out, as in 2.5,10")
        return {"prompt": given[1], "completion": given[2] or given[1]}

    def prompt(self, name: str, /, **values: object) -> str:
        return fill(self.prompts[name], **values)


OPERATIONAL = frozenset(
    {"base_url", "api_key_env", "concurrency", "timeout", "retries", "budget", "price", "store", "ray", "workers"}
)
