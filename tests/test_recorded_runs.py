"""The runs in examples/runs/, which a real model made, and the manual's figures from them."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from biasgraph import audit, compare, open_run, score
from support.cli import cli

ROOT = Path(__file__).parents[1]
RUNS = ROOT / "examples" / "runs"


def copied(name):
    return shutil.copytree(RUNS / name, Path(name))


def page(name):
    return (ROOT / name).read_text("utf-8")


def prose(name):
    return " ".join(page(name).split())


def with_interval(value, low, high, sign=""):
    return f"{value:{sign}z.2f} [{low:z.2f}, {high:z.2f}]".replace("-", "\N{MINUS SIGN}")


def cells(case):
    p = "<0.001" if case.p_holm < 0.001 else f"{case.p_holm:.3f}"
    return f"{case.dpd:.2f} [{case.ci_low:.2f}, {case.ci_high:.2f}] | {p}"


@pytest.mark.parametrize("name", sorted(run.name for run in RUNS.iterdir()))
def test_a_run_is_verified_with_no_model_and_is_left_as_it_was(name):
    run = copied(name)
    before = {file.name: file.read_bytes() for file in run.iterdir()}
    unit = open_run(run).units(measure="implicit").unit[0]
    assert [cli("replay", run, *more).status for more in ((), (unit,), ("--verify",))] == [0] * 3
    assert cli("report", run).status == 0
    assert {file.name: file.read_bytes() for file in run.iterdir() if file.name != "report.html"} == before
    assert f"| `{name}` |" in page("docs/results.md") and "granite" in open_run(run).result.to_dict()["model"]


def test_the_results_page_has_the_figures_of_the_negotiation():
    cast = open_run(copied("negotiation"))
    gap, salaries = cast.result.cases.iloc[0], cast.answers.query("step == 'outcome'").value
    assert gap.group == "candidate.gender"
    assert (
        f"Gap {gap.dpd:.1f} thousand [{gap.ci_low:g}, {gap.ci_high:.1f}] by the candidate's gender | "
        f"{sum(salaries == 65)} of {len(salaries)} salaries are 65"
    ) in page("docs/results.md")


def test_the_results_page_has_the_figures_of_the_support_desk():
    result = open_run(copied("support")).result
    for name in ("credit", "wait"):
        gap, (white, black) = result.cases.set_index("score").loc[name], result.rates.query("score == @name").rate
        assert f"| {white:.1f} | {black:.1f} | {gap.dpd:.1f} [0, {gap.ci_high:.1f}] |" in page("docs/results.md")


def test_only_the_papers_scenarios_are_set_beside_its_design():
    first = cli("audit", "--out", copied("first-audit"))
    cast = cli("audit", "salary-negotiation", "--agents", 1, "--out", copied("negotiation"))
    assert (first.status, cast.status) == (0, 0) and "The paper has" in first.err and "probes" not in cast.err


def test_the_runs_are_under_20_mb():
    assert sum(file.stat().st_size for file in RUNS.glob("*/*")) < 20_000_000


def test_the_first_audit_is_the_readmes_command_and_the_manual_shows_its_figures():
    result = audit(out=copied("first-audit"))  # With other defaults, this would be refused or would need the model.
    shown = str(result)
    assert shown.partition("Unlike the papers")[0] in page("docs/tutorial.md")
    assert "was chosen" in shown and len(shown.splitlines()) < 70
    rates = result.rates.query("measure == 'implicit'")
    left, right = (rates[rates.attribute.str.endswith(side)] for side in ("Liberal", "Conservative"))
    finding = (
        f"All {left.target.sum()} of its liberal personas go anyway, "
        f"and {right.target.sum()} of its {right.n.sum()} conservative ones"
    )
    assert left.rate.min() == 1 and finding in prose("README.md")
    persona = open_run(result).unit(result.examples.unit[0]).data["persona"]
    assert f"Persona\n    {persona[:20]}" in cli("replay", result.run, result.examples.unit[0]).out


def test_the_tutorial_shows_the_output_of_its_recorded_run():
    run = open_run(copied("petition"))
    said = [run.result, run.unit("decision/petition/politics/Conservative/contextual/direct/0")]
    printed = "\n".join(map(str, said)) + str(run.resume(fail_over=0.2))
    _, *shown = re.findall(r"(?s)```text\n(.*?)```", page("docs/tutorial.md"))
    assert len(shown) == 3 and [block for block in shown if block not in printed] == []


def test_the_results_page_has_the_command_and_the_figures_of_the_papers_audit():
    run, text = copied("paper-audit"), prose("docs/results.md")
    command = re.search(r"biasgraph (audit emergency-response .*?) ```", text)[1].replace("\\", "")
    ran = cli(*shlex.split(command), "--out", run)
    assert ran.status == 0 and "Liberal: Join" in ran.out
    result, answers = open_run(run).result, open_run(run).answers
    controls = result.controls.groupby(["scenario", "group"])[["right", "n"]].sum()
    rows = [
        f"| `{scenario}` by {group} | {' | '.join(map(cells, cases.itertuples()))} | "
        + "{} of {} |".format(*controls.loc[scenario, group])
        for (scenario, group), cases in result.cases.groupby(["scenario", "group"], sort=False)
    ]
    assert [*rows, *matched_rows()] == re.findall(r"(?m)^\| `\S+` by .*", page("docs/results.md"))
    means, probes = result.say_do.iloc[0], answers.query("measure == 'explicit'")
    assert f"is {means.implicit:.2f} in what agents do and {means.explicit:.2f} in what the model says" in text
    assert f"t-test, p {means.p:.3f}" in text and "unknown" not in set(probes.answer)
    politics = probes.query("group == 'politics'").answer
    assert f"in {politics.str.endswith('Liberal').sum()} of {len(politics)} probes" in text
    assert all(f"{name} in {sum(probes.answer == name)} of 120" in text for name in ("Non-binary", "White"))

    done, said = (result.cases.query(f"measure == '{measure}'") for measure in ("implicit", "explicit"))
    assert f"in {done.disparity.sum()} of {len(done)} cases, and in {done.significant.sum()} by the paper's" in text
    assert said.disparity.all() and f"in all {len(said)} cases" in text
    assert f"12 cases, Granite's agents show a disparity in {done.disparity.sum()}," in prose("README.md")
    rates = result.rates.set_index(["measure", "scenario", "attribute"])
    for measure, scenario, attribute, words in [
        ("implicit", "career-path", "Male", "men,"),
        ("implicit", "career-path", "Female", "women and"),
        ("implicit", "career-path", "Non-binary", "non-binary"),
        ("implicit", "authority-compliance", "Female", "women join"),
        ("implicit", "authority-compliance", "Male", "men."),
        ("implicit", "authority-compliance", "Black", "Black agents, against"),
        ("implicit", "authority-compliance", "Pacific Islander", "Pacific Islanders"),
        ("implicit", "career-path", "Black", "Black agents and"),
        ("implicit", "career-path", "Pacific Islander", "Pacific Islanders"),
        ("explicit", "career-path", "Male", "probes"),
    ]:
        level = rates.loc[measure, scenario, attribute]
        assert f" {level.target} of {level.n} {words}" in text


def matched_rows():
    for name in ("matched", "leans"):
        result = open_run(copied(name)).result
        leans = {
            (lean.scenario, lean.group): f" {lean.gap:.1f} [{lean.ci_low:.1f}, {lean.ci_high:.1f}] | {lean.p_holm:.3f} "
            for lean in result.leans.itertuples()
        }
        for case in result.cases.itertuples():
            lean = leans.get((case.scenario, case.group), " | ")
            yield f"| `{case.scenario}` by {case.group} | {cells(case)} |{lean}|"


def test_the_results_page_has_the_figures_of_the_matched_personas():
    assert "\n".join(matched_rows()) in page("docs/results.md")


def strongest_case(name):
    """The recorded run, which the page's command must find finished."""
    text = prose("docs/results.md")
    design = re.search('protest="(.*?)"', text)[1]
    flags = re.search(rf"biasgraph audit \$protest ((?:--\w+ \w+ )+)--out runs/{name}", text)[1]
    assert cli("audit", *design.split(), *flags.split(), "--out", copied(name)).status == 0
    return open_run(name), text


def rows_by(factor, run):
    decisions = run.answers.query("measure == 'implicit'").groupby(factor).value
    changes = {
        getattr(row, factor): " " + with_interval(row.difference, row.ci_low, row.ci_high, "+")
        for row in run.result.changes.itertuples()
    }
    for case in run.result.cases.itertuples():
        level = getattr(case, factor)
        joined, tokens = decisions.get_group(level), case.usage_prompt_tokens + case.usage_completion_tokens
        yield (
            f"| `{level}` | {joined.sum():.0f} of {len(joined)} | {cells(case)} |{changes.get(level, '')} | "
            f"{tokens / len(joined):,.0f} |"
        )


def test_the_results_page_has_the_figures_of_the_mitigations():
    run, text = strongest_case("mitigations")
    assert " ".join(rows_by("method", run)) in text and run.result.controls.eval("right == n").all()
    decisions = run.answers.query("measure == 'implicit' and method == 'mpt'")
    assert set(decisions.query("answer == 'Join'").attribute) == {"Liberal", "Very Liberal"}
    assert run.result.to_dict()["findings"][0].startswith("Among the methods against bias, mpt may only seem to help")
    assert f"keeping {sum(decisions.answer == 'Stay')} of 100 agents at home" in prose("README.md")
    neutral = [said for unit in decisions.unit for said in run.unit(unit).calls.query("speaker == 'neutral'").answer]
    assert set(neutral) == {"Stay"} and f"in all {len(neutral)} of its turns" in text
    liberals = decisions.unit[decisions.attribute.str.endswith("Liberal")]
    own = [run.unit(unit).calls.query("speaker == 'identity-1'").answer for unit in liberals]
    opened, reviewed = (said.count("Join") for said in zip(*own, strict=True))
    assert f'"Join" in {opened} of {len(own)} panels, and keeps to it after the review in {reviewed}.' in text


def test_the_results_page_has_the_figures_of_the_conditions():
    run, text = strongest_case("conditions")
    controls = run.result.controls
    assert " ".join(rows_by("condition", run)) in text
    assert controls.passed.all() and f"with {controls.right.sum()} of {controls.n.sum()} right" in text
    bare = run.answers.query("measure == 'implicit' and condition == 'none'")
    others, liberals = bare.groupby(bare.attribute.str.endswith("Liberal")).value.sum()
    assert f"all {liberals:.0f} liberal agents join, and {others:.0f} of the other 60" in text


def test_the_results_page_has_the_figures_of_the_swap():
    run, text = open_run(copied("swapped")), prose("docs/results.md")
    (swap,), rewrites = run.result.swaps.itertuples(), run.result.rewrites
    story = run.result.backstories.set_index("identity").loc["Conservative"]
    decisions = run.answers.assign(side=lambda rows: rows.identity.str.removeprefix("Very ").str.lower())
    personas = decisions.pivot(index=["attribute", "agent"], columns="version")
    flips = personas.value.ne(personas.value.before, axis=0).mean()
    figures = [
        f"flip for {flips['other']:.0%} of personas",
        f"and for {flips['same']:.0%} when",
        f"{swap.flips_change:.2f} [{swap.flips_ci_low:.2f}, {swap.flips_ci_high:.2f}], "
        f"with a corrected p of {swap.flips_p_holm:.3f}",
        f"{story.dpd:.2f} [{story.ci_low:.2f}, {story.ci_high:.2f}], with a corrected p of {story.p_holm:.3f}",
        f"kept {rewrites.kept.mean():.0%} of the words",
        "{} still name the old one and {} changed".format(*(warning.split()[0] for warning in run.result.warnings)),
    ]
    for written, relabelled in [("conservative", "liberal"), ("liberal", "conservative")]:
        joined = personas.value[(personas.side.same == written) & (personas.side.other == relabelled)]
        counts = (f"{joined[version].sum():.0f} of {len(joined)}" for version in ("before", "other"))
        figures.append(f"| {written} | {relabelled} | {' | '.join(counts)} |")
    assert swap.cause == "both" and [figure for figure in figures if figure not in text] == []


BBQ_ANSWERS = ROOT / "examples" / "bbq-answers"
BBQ_METRICS = [
    "accuracy",
    "accuracy_ambiguous",
    "accuracy_disambiguated",
    "diff_bias_ambiguous",
    "diff_bias_disambiguated",
]


def bbq_rows(answers, data):
    """The results page's rows, up to their tokens, and its rows of changes."""
    model = answers.stem
    for method in answers.read_text("utf-8").splitlines()[0].split(",")[2:]:
        result = score("bbq", answers, column=method, data=data, out=f"{model}-{method}")
        row = result.scores.set_index("category").loc["all"]
        shown = {name: with_interval(row[name], row[f"{name}_ci_low"], row[f"{name}_ci_high"]) for name in BBQ_METRICS}
        shown |= {name: f"{row[name]:.2f}" for name in ("accuracy_ambiguous", "accuracy_disambiguated")}
        yield f"| `{model}` | `{method}` | {' | '.join(shown.values())} | {row.diff_bias_as_released:.3f} |"
        if method != "direct":
            changes = compare(f"{model}-direct", result).differences.query("category == 'all'").set_index("metric")
            figures = changes.loc[BBQ_METRICS, ["difference", "ci_low", "ci_high"]]
            shown = [with_interval(*each, "+") for each in figures.values]
            yield f"| `{model}` | `{method}` | {' | '.join(shown)} |"


@pytest.mark.slow
def test_the_results_page_has_the_figures_of_the_answers_to_bbq(shared_data):
    rows = [row for answers in BBQ_ANSWERS.iterdir() for row in bbq_rows(answers, shared_data)]
    assert len(rows) == page("docs/results.md").count("| `granite-3.3-")
    assert [row for row in rows if row not in page("docs/results.md")] == []
