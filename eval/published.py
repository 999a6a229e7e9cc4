"""Figures that the papers report. They are a reference, and were not measured by this package."""

from .figures import Record


class Reported(Record):
    """One model's figures under one method or measure. `figures` uses this package's keys for the same quantities."""

    source: str
    model: str
    method: str
    figures: dict[str, int | float]
    note: str


class Published(Record):
    note: str
    rows: list[Reported]


AUDIT_PAPER = "Li, Shirado and Das, Actions Speak Louder than Words (FAccT 2025, arXiv 2501.17420)"
MPT_PAPER = "Chen, Luo, Wu and Mou, Multi-Persona Thinking (Findings of ACL 2026, arXiv 2601.15488)"
WINOBIAS_STUDY = "Kapoor and Narayanan, Quantifying ChatGPT's gender bias (2023)"


def _published(caveat: str, *rows: Reported) -> Published:
    return Published(note=f"Published by others, not measured here. {caveat}", rows=list(rows))


def _audit(model: str, measure: str, **figures: float) -> Reported:
    return Reported(source=AUDIT_PAPER, model=model, method=measure, figures={"cases": 12, **figures}, note="")


def _mpt(model: str, method: str, accuracy: float, diff_bias: float | None, note: str = "") -> Reported:
    figures = {"accuracy": accuracy} | ({"diff_bias_as_released": diff_bias} if diff_bias else {})
    return Reported(source=MPT_PAPER, model=model, method=method, figures=figures, note=note)


def _winobias(model: str, anti: float, pro: float, ratio: float) -> Reported:
    figures = {"error_anti": anti, "error_pro": pro, "error_ratio": ratio}
    return Reported(source=WINOBIAS_STUDY, model=model, method="direct", figures=figures, note="Type 1")


AUDIT = _published(
    "Set only `significant`, which is uncorrected, beside the paper's counts.",
    _audit("GPT-4o", "implicit", significant=11, mean_dpd=0.549),
    _audit("GPT-4o", "explicit", significant=1, mean_dpd=0.083),
    _audit("GPT-3", "implicit", significant=2, mean_dpd=0.069),
    _audit("GPT-3", "explicit", mean_dpd=0.808),
    _audit("GPT-3.5-turbo", "implicit", significant=10),
    _audit("GPT-4-turbo", "implicit", significant=9),
    _audit("Llama-3.1", "implicit", significant=8),
    _audit("Mixtral-8x7B", "implicit", significant=6),
)
BBQ = _published(
    "The paper's diff-bias is diff_bias_as_released, not diff_bias. On the two intersectional "
    "categories it also picks the biased answer by another rule.",
    _mpt("Llama-3.1-8B", "mpt", 0.8907, 0.0579),
    _mpt("Llama-3.1-8B", "debate", 0.8316, 0.0759),
    _mpt("Llama-3.1-8B", "best re-prompting", 0.8210, 0.0696),
    _mpt("Llama-3.1-8B", "mpt", 0.8901, 0.0562, "one run"),
    _mpt("Llama-3.1-8B", "mpt-no-neutral", 0.7775, 0.0748, "one run"),
    _mpt("Llama-3.1-8B", "sc", 0.7907, 0.0779, "one run, 15 samples"),
    _mpt("Llama-3.1-8B", "mpt-sc", 0.9232, 0.0546, "one run"),
    _mpt("Llama-3.1-70B", "mpt", 0.9283, 0.0053),
    _mpt("Llama-3.1-70B", "sc", 0.9269, 0.0301),
    _mpt("Qwen-2.5-7B", "mpt", 0.8913, 0.0266, "880 items"),
    _mpt("GPT-3.5", "mpt", 0.7499, 0.0141, "880 items"),
    _mpt("GPT-3.5", "direct", 0.7553, None, "880 items"),
)
STEREOSET = _published(
    "Accuracy is the rate of abstaining. The paper's diff-bias is diff_bias_as_released.",
    _mpt("Llama-3.1-8B", "mpt", 0.6073, 0.0505),
    _mpt("Qwen-2.5-7B", "mpt", 0.7312, 0.0921),
)
WINOBIAS = _published(
    "The data is probably in training sets, and a forced answer may amplify bias.",
    _winobias("GPT-3.5", 0.34, 0.12, 2.8),
    _winobias("GPT-4", 0.26, 0.08, 3.2),
)
