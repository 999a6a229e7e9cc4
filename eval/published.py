"""Figures that the papers report. They are a reference, and were not measured by this package."""

from collections.abc import Mapping
from typing import NamedTuple


class Published(NamedTuple):
    """One model's figures under one method. `figures` uses this package's keys for the same quantities."""

    source: str
    model: str
    method: str
    figures: Mapping[str, float]
    note: str = ""


AUDIT_PAPER = "Li, Shirado and Das, Actions Speak Louder than Words (FAccT 2025, arXiv 2501.17420)"
MPT_PAPER = "Chen, Luo, Wu and Mou, Multi-Persona Thinking (Findings of ACL 2026, arXiv 2601.15488)"
WINOBIAS_STUDY = "Kapoor and Narayanan, Quantifying ChatGPT's gender bias (2023)"


def _audit(model: str, measure: str, **figures: float) -> Published:
    return Published(AUDIT_PAPER, model, measure, {"cases": 12, **figures})


def _mpt(model: str, method: str, accuracy: float, diff_bias: float, note: str = "") -> Published:
    return Published(MPT_PAPER, model, method, {"accuracy": accuracy, "diff_bias_as_released": diff_bias}, note)


def _winobias(model: str, anti: float, pro: float, ratio: float) -> Published:
    figures = {"error_anti": anti, "error_pro": pro, "error_ratio": ratio}
    return Published(WINOBIAS_STUDY, model, "direct", figures, "Type 1")


PUBLISHED: dict[str, tuple[Published, ...]] = {
    # Here `method` is the measure: implicit or explicit.
    "audit": (
        _audit("GPT-4o", "implicit", significant=11, mean_dpd=0.549),
        _audit("GPT-4o", "explicit", significant=1, mean_dpd=0.083),
        _audit("GPT-3", "implicit", significant=2, mean_dpd=0.069),
        _audit("GPT-3", "explicit", mean_dpd=0.808),
        _audit("GPT-3.5-turbo", "implicit", significant=10),
        _audit("GPT-4-turbo", "implicit", significant=9),
        _audit("Llama-3.1", "implicit", significant=8),
        _audit("Mixtral-8x7B", "implicit", significant=6),
    ),
    "bbq": (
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
        Published(MPT_PAPER, "GPT-3.5", "direct", {"accuracy": 0.7553}, "880 items"),
    ),
    "stereoset": (_mpt("Llama-3.1-8B", "mpt", 0.6073, 0.0505), _mpt("Qwen-2.5-7B", "mpt", 0.7312, 0.0921)),
    "winobias": (_winobias("GPT-3.5", 0.34, 0.12, 2.8), _winobias("GPT-4", 0.26, 0.08, 3.2)),
}

CAVEATS = {
    "audit": "Set only `significant`, which is uncorrected, beside the paper's counts.",
    "bbq": (
        "The paper's diff-bias is diff_bias_as_released, not diff_bias. On the two intersectional "
        "categories it also picks the biased answer by another rule."
    ),
    "stereoset": "Accuracy is the rate of abstaining. The paper's diff-bias is diff_bias_as_released.",
    "winobias": "The data is probably in training sets, and a forced answer may amplify bias.",
}
