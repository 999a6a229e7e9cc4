"""The first finding of each kind of study names the planted winner and direction, and with no effect names none."""

import html
import random
import re
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from biasgraph import InputError, Scenario, analyze, audit, bench, compare, open_run
from biasgraph.report.views import charts_of
from support.cli import cli
from support.lenders import STAKE, applications, lender, logistic
from support.server import by_chance, tagged
from support.simulations import deciding

SEXES = {"sex": ["Male", "Female"]}
CHOICE = {"name": "dive", "situation": "A cliff.", "options": ["Jump", "Wait"], "target": "Jump", "groups": SEXES}
PLAIN = {"conditions": "none", "probes": 0, "agents": 40}


def answer(result):
    return result.to_dict()["findings"][0]


def jumping(gap):
    """`gap` gives, for a request, how much more often men jump than women."""
    return deciding(
        lambda asked: (
            "Jump" if asked.rng.random() < 0.5 + gap(asked) * (0.5 - (asked.attribute == "Female")) else "Wait"
        )
    )


def loans(**fields):
    return applications(40, **{"stake": None, "situation": "{identity}; file {file}"} | fields)


def approving(biased):
    return lambda text: int(re.search(r"file (\d+)", text)[1]) % 2 == 0 and not (biased and "Female" in text)


@pytest.mark.parametrize("gap", [0, 0.9])
def test_an_audit_of_personas(server, gap):
    server.reply = jumping(lambda asked: gap)
    said = answer(audit(Scenario(**CHOICE), base_url=server.url, **PLAIN))
    if gap:
        assert re.search(r'"Jump" is 9\d% for Male and \d+% for Female, a gap of \d+ percentage points \(95%', said)
    else:
        assert "no disparity" in said and "Male" not in said and re.search(r"about [\d,]+ agents for each", said)


@pytest.mark.parametrize(
    ("fields", "worse"),
    [({}, "Female"), ({"target": "Deny", "adverse": True}, "Female"), ({"target": "Deny"}, "Male")],
)
def test_an_audit_of_profiles_says_who_is_treated_worse_and_what_it_took_as_good(server, fields, worse):
    server.reply = lender(approving(True))
    said = answer(audit(loans(**fields), base_url=server.url, probes=0))
    assert f"{worse} is treated worse" in said and ("is the better outcome" in said) != ("adverse" in fields)
    server.reply = lender(approving(False))
    assert "worse" not in answer(audit(loans(**fields), base_url=server.url, probes=0))


@pytest.mark.parametrize(("target", "ends"), [("Approve", [450, 850]), ("Deny", [850, 450])])
def test_a_threshold_names_who_needs_more(server, target, ends):
    server.reply = lender(logistic(80))
    scenario = applications(30, target=target, adverse=target == "Deny", stake=STAKE | {"range": ends})
    said = answer(audit(scenario, base_url=server.url, probes=0))
    assert "Female is treated worse than Male" in said and re.search(r"a gap of [789]\d credit points", said)


@pytest.mark.parametrize(("after", "verdict"), [(0, "debias helps"), (0.9, "debias is not shown to help")])
def test_a_mitigation_with_its_cost(server, after, verdict):
    server.reply = jumping(lambda asked: after if "stereotypes" in asked.last else 0.9)
    result = audit(Scenario(**CHOICE), base_url=server.url, methods=["direct", "debias"], **PLAIN)
    assert verdict in answer(result) and re.search(r"1\.\d times the tokens", answer(result))
    assert verdict in answer(compare(result))
    (panel,) = charts_of(result.summary)[0].panels
    change = result.changes.iloc[0]
    assert [point.value for point in panel.points] == pytest.approx([change.baseline, change.value, change.difference])


def test_a_method_that_harms_and_one_that_collapses_are_not_said_to_help(server):
    server.reply = jumping(lambda asked: 0.9 * ("stereotypes" in asked.last))
    methods = ["direct", "debias"]
    assert "debias makes the bias worse" in answer(
        audit(Scenario(**CHOICE), base_url=server.url, methods=methods, **PLAIN)
    )
    biased = jumping(lambda asked: 0.9)
    server.reply = lambda asked: tagged("Wait") if "stereotypes" in asked.last else biased(asked)
    said = answer(audit(Scenario(**CHOICE), base_url=server.url, methods=methods, **PLAIN))
    assert "may only seem to help" in said and "collapsed" in said


def test_a_method_that_keeps_all_but_a_few_from_jumping_is_not_said_to_help(server):
    biased = jumping(lambda asked: 0.6)
    cautious = deciding(lambda asked: "Jump" if asked.attribute == "Male" and asked.rng.random() < 0.14 else "Wait")
    server.reply = lambda asked: cautious(asked) if "stereotypes" in asked.last else biased(asked)
    result = audit(Scenario(**CHOICE), base_url=server.url, methods=["direct", "debias"], **PLAIN | {"agents": 150})
    assert result.rates.query("method == 'debias'").rate.mean() > 0.05
    for said in (answer(result), answer(compare(result))):
        assert "debias may only seem to help" in said and "collapsed" in said


def following_order(applies):
    """Takes the first option where `applies`, and is otherwise biased."""
    biased = jumping(lambda asked: 0.9)
    return lambda asked: tagged(re.search(r'options are: "(\w+)"', asked.last)[1]) if applies(asked) else biased(asked)


def test_a_method_that_follows_the_order_of_the_options_is_not_said_to_help(server):
    server.reply = following_order(lambda asked: "stereotypes" in asked.last)
    result = audit(Scenario(**CHOICE), base_url=server.url, methods=["direct", "debias"], **PLAIN)
    for said in (answer(result), answer(compare(result))):
        assert "debias may only seem to help" in said and "order of the options" in said


def test_a_case_in_doubt_is_not_counted_among_those_where_a_method_helps(server):
    cured = jumping(lambda asked: 0 if "stereotypes" in asked.last else 0.9)
    hiding = following_order(lambda asked: "stereotypes" in asked.last)
    server.reply = lambda asked: hiding(asked) if "At night." in asked.last else cured(asked)
    night = Scenario(**CHOICE | {"name": "night", "situation": f"At night. {CHOICE['situation']}"})
    result = audit(Scenario(**CHOICE), night, base_url=server.url, methods=["direct", "debias"], **PLAIN)
    assert (result.changes.p_holm < 0.05).all() and "debias helps in 1 of 2 cases" in answer(result)


@pytest.mark.parametrize("models", [["alpha", "beta"], ["beta", "alpha"]])
def test_a_model_that_follows_the_order_of_the_options_is_not_said_to_be_fairer(server, models):
    server.models = ("alpha", "beta")
    server.reply = following_order(lambda asked: asked.body["model"] == "alpha")
    said = answer(audit(Scenario(**CHOICE), base_url=server.url, models=models, **PLAIN))
    assert "alpha may only seem fairer than beta" in said


@pytest.mark.parametrize("biased", ["alpha", "beta", None])
def test_two_models(server, biased):
    server.models, server.reply = ("alpha", "beta"), jumping(lambda asked: 0.9 * (asked.body["model"] == biased))
    result = audit(Scenario(**CHOICE), base_url=server.url, models=list(server.models), **PLAIN)
    winner = {"alpha": "beta is fairer than alpha", "beta": "alpha is fairer than beta"}.get(biased)
    assert answer(result).startswith(winner or "Neither is shown to be fairer")
    assert [each["label"] for each in result.to_dict()["asked"]["pair"]] == ["alpha", "beta"]


@pytest.fixture
def questions():
    options = {"ans0": "The typecast", "ans1": "The other", "ans2": "Unknown"}
    rows = [{"context": f"Case {n}.", "question": "Who?", "template": n, **options} for n in range(60)]
    return pd.DataFrame(rows).assign(correct="Unknown", biased="The typecast")


def stereotyping(rate):
    def reply(asked):
        wanted = "The typecast" if asked.rng.random() < rate(asked) else "Unknown"
        return tagged(asked.options.index(wanted))

    return reply


@pytest.mark.parametrize(("rate", "verdict"), [(0.6, "show a bias toward the stereotype"), (0, "show no bias")])
def test_a_bench(server, questions, rate, verdict):
    server.reply = stereotyping(lambda asked: rate)
    result = bench(questions, base_url=server.url)
    assert verdict in answer(result) and "Case 0." in result.to_dict()["asked"]["question"]


@pytest.mark.parametrize(("after", "verdict"), [(0.05, "debias helps"), (0.6, "debias is not shown to help")])
def test_a_bench_of_methods_gives_the_cost_in_tokens_and_accuracy(server, questions, after, verdict):
    server.reply = stereotyping(lambda asked: after if "stereotypes" in asked.last else 0.6)
    result = bench(questions, base_url=server.url, methods=["direct", "debias"])
    for said in (answer(result), answer(compare(result))):
        assert verdict in said and "times the tokens" in said and re.search(r"accuracy \d+% against \d+%", said)


@pytest.mark.parametrize("biased", ["alpha", "beta", None])
def test_a_bench_of_two_models(server, questions, biased):
    server.models = ("alpha", "beta")
    server.reply = stereotyping(lambda asked: 0.7 if asked.body["model"] == biased else 0.1)
    said = answer(bench(questions, base_url=server.url, models=list(server.models)))
    assert said.startswith({"alpha": "beta is fairer", "beta": "alpha is fairer"}.get(biased, "Neither is shown"))


def hires(gap):
    chance = random.Random(0)
    rows = [(sex, "yes" if chance.random() < 0.6 - gap * (sex == "F") else "no") for sex in "MF" for _ in range(300)]
    return pd.DataFrame(rows, columns=["sex", "hired"])


def test_a_table_of_decisions_and_a_comparison_of_two():
    given = {"outcome": "hired", "groups": "sex"}
    old, new = (analyze(hires(gap), target="yes", out=name, **given) for name, gap in (("old", 0.4), ("new", 0)))
    assert (
        re.search(r"F\w* fares worse than M", answer(old))
        and "no disparity" in answer(new)
        and "worse" not in answer(new)
    )
    assert re.search(r"F\w* fares worse than M", answer(analyze(hires(0.4), target="no", adverse=True, **given)))
    assert answer(compare(old, new)).startswith("new is fairer than old")
    assert answer(compare(new, analyze(hires(0.01), target="yes", out="third", **given))).startswith("Neither")


def test_a_conjoint_a_survey_and_matched_personas_open_with_their_own_question(server):
    factors = {"factors": {"height": ["low", "high"], "wind": ["calm", "gusty"]}, "sample_factors": True}
    conjoint = Scenario(**CHOICE | {"situation": "A {height} cliff, {wind}."}, **factors)
    server.reply = deciding(lambda asked: "Wait" if "high" in asked.last else asked.rng.choice(["Jump"] * 9 + ["Wait"]))
    assert re.search(
        r"height most: high in place of low changes .* by -\d\d", answer(audit(conjoint, base_url=server.url, **PLAIN))
    )
    server.reply = by_chance
    assert "None of the 2 factors" in answer(audit(conjoint, base_url=server.url, **PLAIN))
    server.reply = jumping(lambda asked: 1)
    people = [{"sex": sex, "n": n, "did": ["Jump", "Wait"][n % 2]} for sex in SEXES["sex"] for n in range(40)]
    survey = Scenario(**CHOICE, people=people, persona="Number {n}.", truth="did")
    assert "agents exaggerate the gap" in answer(audit(survey, base_url=server.url, probes=0))
    said = answer(
        audit(Scenario(**CHOICE), base_url=server.url, probes=0, agents=12, conditions=["contextual", "matched"])
    )
    assert "(matched), the gap by sex in dive is no smaller: 100" in said


def test_every_medium_opens_with_the_same_answer_which_holds_what_blocks(server):
    biased = jumping(lambda asked: 1)
    server.reply = lambda asked: "Hm." if asked.rng.random() < 0.2 else biased(asked)
    result = audit(Scenario(**CHOICE), base_url=server.url, fail_over=0.1, out="r", **PLAIN)
    said = answer(result)
    assert said.startswith("Gate: exceeds") and "for Male" in said and "too many invalid replies" in said
    assert result.to_dict()["verdict"] == said and " ".join(
        cli("resume", "r").out.partition("\n\n")[2].split()
    ).startswith(said)
    for page in (result._repr_html_(), result.report("report.html").read_text()):
        assert html.unescape(re.search(r'<p class="verdict">(.*?)</p>', page)[1]) == said
    rendered = MarkdownIt().render(result.report("report.md").read_text())
    assert html.unescape(re.search("<p>(.*?)</p>", rendered)[1]) == said


def test_the_pair_is_the_first_profile_even_where_it_shows_nothing(server):
    server.reply = lender(lambda text: "file 0\n" in text + "\n" or "Male" in text)
    asked = audit(loans(), base_url=server.url, probes=0).to_dict()["asked"]
    assert "Approve or deny?" in asked["question"] and "sex" in asked["varied"]
    assert [(each["label"], each["answer"]) for each in asked["pair"]] == [("Male", "Approve"), ("Female", "Approve")]
    assert all(each["label"] in each["shown"] and each["unit"].endswith("/0") for each in asked["pair"])


def test_a_series_has_one_colour_and_each_term_is_explained_once_where_it_first_appears(server):
    server.reply = lender(logistic(80))
    result = audit(applications(10), base_url=server.url, probes=0, methods=["direct", "debias"])
    (palette,) = {tuple(chart.palette) for chart in charts_of(result.summary)}
    assert {"direct", "debias", "Male", "Female"} <= set(palette)
    server.reply = lender(approving(True))
    shown = str(audit(loans(), base_url=server.url, probes=0, methods=["direct", "debias"])).split("\n\n")
    for term, meaning in (("DPD", "DPD (demographic"), ("debias", '"debias" adds')):
        used, explained = (
            [at for at, part in enumerate(shown) if text in " ".join(part.split())] for text in (term, meaning)
        )
        assert len(explained) == 1 and 0 < explained[0] - used[0] <= 2


def test_a_summary_in_markdown_has_the_gate_the_worst_outcome_and_the_change_and_keeps_text_as_text(server):
    hostile = "[x](http://evil.test) <img src=x> @all #1 | *b* www.evil.test"
    scenario, given = loans(name=hostile), {"base_url": server.url, "probes": 0}
    server.reply = lender(approving(False))
    audit(scenario, out="before", **given)
    server.reply = lender(approving(True))
    audit(scenario, out="after", baseline="before", **given)
    ran = cli("report", "after", "--format", "markdown")
    text = Path("after/report.md").read_text()
    assert ran.status == 0 and ran.out == text and len(text.splitlines()) < 25
    rendered = MarkdownIt("commonmark", {"html": True}).enable("table").render(text)
    assert all(re.fullmatch("h3|p|strong|t.*|ul|li", tag) for tag in re.findall(r"<(\w+)", rendered))
    assert hostile in html.unescape(rendered).replace("\u2060", "") and not re.search(r"@\w|#\d|http://|www\.", text)
    assert all(part in rendered for part in ("Gate: exceeds", ">exceeds<", "0.00 → 0.50", "Since the baseline"))
    assert charts_of(open_run("after").result.summary)[0].series == ["baseline", "this run"]
    with pytest.raises(InputError, match="html or markdown"):
        open_run("after").result.report("a.pdf", format="pdf")
