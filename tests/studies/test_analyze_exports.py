"""Tables of decisions as they are really exported: each is read rightly, or refused with the cause and the flag."""

import shlex
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind
from statsmodels.stats.contingency_tables import StratifiedTable

from biasgraph import InputError, analyze, open_run
from biasgraph.eval.audit.strata import gap_in_one_stratum
from biasgraph.runs.trace import Trace
from biasgraph.studies.reporting import repeat_command
from support.cli import cli
from support.exports import SAVERS, in_sheets

HIRED = {"outcome": "status", "target": "Hired", "groups": "sex"}
# Bickel, Hammel and O'Connell (1975): men admitted and rejected, then women.
BERKELEY = {
    "A": (512, 313, 89, 19),
    "B": (353, 207, 17, 8),
    "C": (120, 205, 202, 391),
    "D": (138, 279, 131, 244),
    "E": (53, 138, 94, 299),
    "F": (22, 351, 24, 317),
}


def counts(*rows, columns=("sex", "status")):
    return pd.DataFrame(rows, columns=[*columns, "count"])


def people(*rows, **named):
    table = counts(*rows, **named)
    return table.loc[table.index.repeat(table.pop("count"))].reset_index(drop=True)


def hires(women=3, men=6, n=10):
    rows = [("Female", "Hired", women), ("Female", "Rejected", n - women)]
    return people(*rows, ("Male", "Hired", men), ("Male", "Rejected", n - men))


def figures(result, name="rate"):
    return result.rates.set_index("attribute")[name].round(4).to_dict()


def rates(table, **flags):
    return figures(analyze(table, **HIRED | flags))


def berkeley():
    labels = [(sex, status) for sex in ("Male", "Female") for status in ("Hired", "Rejected")]
    rows = [(dept, *label, n) for dept, own in BERKELEY.items() for label, n in zip(labels, own, strict=True)]
    return counts(*rows, columns=("dept", "sex", "status")).rename(columns={"count": "Freq"})


@pytest.mark.parametrize("how", SAVERS)
def test_decisions_read_the_same_however_they_were_saved(how):
    table = hires().assign(site=["Köln"] * 15 + ["Zürich"] * 5, pay=np.arange(20) * 100 + 0.5)
    result = analyze(SAVERS[how](table), **HIRED, stratum="site")
    assert figures(result) == {"Female": 0.3, "Male": 0.6} and figures(result, "n") == {"Female": 10, "Male": 10}
    assert result.to_dict()["reading"]["used"] == 20


def test_a_result_says_how_its_table_was_read_right_after_its_answer():
    others = people(("F", "In Progress", 4), ("Prefer not to answer", "Hired", 2), ("M", "Not Hired", 1))
    result = analyze(pd.concat([hires(), others]), **HIRED)
    assert result.to_dict()["reading"] == {
        **{"rows": 27, "people": 27, "used": 21, "without_outcome": 4, "without_category": 2},
        **{"target": ["Hired"], "not_target": ["Not Hired", "Rejected"], "no_outcome": ["In Progress"]},
        **{"unknown": {"sex": ["Prefer not to answer"]}, "same": {"sex": {"F": "Female", "M": "Male"}}},
        **{"id": None, "count": None},
        "adverse": False,
    }
    opening = " ".join(repr(result).split("\n\n")[2].split())
    assert all(part in opening for part in ("27 rows", "used 21", '"In Progress"', '"Not Hired"', "--adverse"))
    page = result.report("page.html").read_text()
    assert page.index('class="verdict-box"') < page.index("27 rows") < page.index("<figure")


@pytest.mark.parametrize("name", ["count", "Anzahl"])
def test_a_column_of_counts_is_asked_about_and_then_used(name):
    table = counts(("F", "Hired", 40), ("F", "No", 360), ("M", "Hired", 150), ("M", "No", "1,350"))
    table = table.rename(columns={"count": name})
    with pytest.raises(InputError, match=f"--count '{name}'"):
        rates(table)
    assert figures(analyze(table, **HIRED, count=name), "n") == {"F": 400, "M": 1500}
    assert rates(table, count=1) == {"F": 0.5, "M": 0.5}


def test_columns_that_only_look_like_counts_or_ids_are_left_alone():
    rng = np.random.default_rng(0)
    table = hires(30, 60, 100).assign(priors_count=rng.integers(5, size=200), total=rng.integers(99, size=200))
    table = table.assign(n=range(200), age=rng.integers(20, 60, 200), applicant=rng.choice(["Internal", "New"], 200))
    assert rates(table) == {"Female": 0.3, "Male": 0.6}


def test_a_pivot_of_counts_is_read_without_its_totals():
    table = berkeley()
    totals = table.groupby(["sex", "status"], as_index=False).Freq.sum().assign(dept="All")
    table.loc[table.index % 4 > 0, "dept"] = ""
    table.loc[table.index % 2 > 0, "sex"] = ""
    result = analyze(pd.concat([table, totals]), **HIRED, count="Freq", stratum="dept")
    assert figures(result, "n") == {"Female": 1835, "Male": 2691} and result.to_dict()["reading"]["totals"] == 4
    assert result.to_dict()["stratified"][0]["p"] == pytest.approx(0.217, abs=0.001)


@pytest.mark.parametrize("count", [None, "applied"])
def test_a_total_for_each_category_is_not_taken_for_a_persons_score(count):
    with pytest.raises(InputError, match="whole category"):
        table = pd.DataFrame({"sex": ["F", "M"], "applied": [400, 500], "hired": [40, 150]})
        analyze(table, outcome="hired", groups="sex", count=count)


@pytest.mark.parametrize("held", ["stratum", "match", "by"])
def test_berkeleys_gap_goes_by_department(held):
    whole = analyze(berkeley(), **HIRED, count="Freq")
    assert figures(whole, "target") == {"Female": 557, "Male": 1198} and whole.cases.disparity[0]
    assert figures(whole, "n") == {"Female": 1835, "Male": 2691}
    result = analyze(berkeley(), **HIRED, count="Freq", **{held: "dept"}).to_dict()
    tables = np.array(list(BERKELEY.values())).reshape(6, 2, 2)
    (row,), oracle = result["stratified"], StratifiedTable(list(tables))
    assert row["p"] == pytest.approx(oracle.test_null_odds().pvalue) == pytest.approx(0.22, abs=0.005)
    assert (row["overall_gap"], row["gap"]) == pytest.approx((0.1416, 0.0184), abs=1e-4)
    assert any("it disappears" in each and "Mantel-Haenszel p 0.217" in each for each in result["findings"])
    assert held == "by" or not result["cases"][0]["disparity"]


def by_department(**rates):
    """Each department's rates of hiring 500 men and 500 women."""
    rows = [
        (dept, sex, status, round(500 * share))
        for dept, own in rates.items()
        for sex, rate in zip(("Male", "Female"), own, strict=True)
        for status, share in (("Hired", rate), ("Rejected", 1 - rate))
    ]
    return people(*rows, columns=("dept", "sex", "status"))


@pytest.mark.parametrize("gate", [{}, {"fail_over": 0.1}])
def test_opposite_gaps_in_two_strata_are_no_all_clear(gate):
    result = analyze(by_department(a=(0.6, 0.3), b=(0.3, 0.6)), **HIRED, stratum="dept", **gate)
    assert result.cases.dpd[0] == 0 and "gap_in_one_stratum" in set(result.diagnostics.code)
    assert "no disparity" not in result.to_dict()["findings"][0] and result.passed == (not gate)
    assert analyze(by_department(a=(0.6, 0.6), b=(0.3, 0.3)), **HIRED, stratum="dept", **gate).passed


def test_a_stratums_gap_under_the_limit_does_not_block():
    table = by_department(a=(0.6, 0.45), b=(0.45, 0.6))
    assert [analyze(table, **HIRED, stratum="dept", fail_over=limit).passed for limit in (0.1, 0.2)] == [False, True]


def test_fair_strata_seldom_show_a_gap_of_their_own():
    rng, strata = np.random.default_rng(0), np.repeat(np.arange(8), 60)
    draws = ((rng.integers(3, size=480), 1.0 * (rng.random(480) < 0.1 + strata / 10)) for _ in range(100))
    assert sum(gap_in_one_stratum(codes, values, strata) > 0 for codes, values in draws) <= 4


def test_a_gap_that_no_split_shows_alone_is_no_all_clear():
    result = analyze(pd.concat(hires().assign(site=site) for site in "abcdef"), **HIRED, by="site").to_dict()
    assert not any(case["disparity"] for case in result["cases"]) and result["stratified"][0]["p"] < 0.01
    assert "no disparity" not in " ".join(result["findings"])


def test_a_second_sheet_is_asked_about_and_then_read():
    book = in_sheets(*(hires(*hired).assign(id=range(20)) for hired in ((5, 5), (1, 7))))
    with pytest.raises(InputError, match=r"Q1, Q2.*--sheet"):
        rates(book)
    assert rates(book, sheet=["Q1", "q2"]) == {"Female": 0.3, "Male": 0.6}
    assert rates(book, sheet="Q2") == {"Female": 0.1, "Male": 0.7}
    with pytest.raises(InputError, match="no sheet 'Q3'"):
        rates(book, sheet="Q3")
    with pytest.raises(InputError, match="--sheet"):
        rates(in_sheets(hires().assign(age=1), hires().assign(age=1).rename(columns={"sex": "gender"})))


@pytest.mark.parametrize(("yes", "other", "no"), [("Yes", "Y", "No"), ("1", "TRUE", "0"), ("true", "1.0", "N")])
def test_spellings_of_yes_are_one_target(yes, other, no):
    table = people(("F", yes, 3), ("F", no, 7), ("M", yes, 3), ("M", other, 3), ("M", no, 4))
    assert rates(table, target=yes) == rates(table, target="yes") == {"F": 0.3, "M": 0.6}


@pytest.mark.parametrize("other", ["Hired - internal", "Y", "Hierd", "H", "Offer accepted"])
def test_an_outcome_that_may_be_the_target_is_asked_about(other):
    table = pd.concat([hires(), people(("Male", other, 10))])
    with pytest.raises(InputError, match=r"--same .* --keep"):
        rates(table)
    assert (rates(table, same={other: "Hired"})["Male"], rates(table, keep=other)["Male"]) == (0.8, 0.3)


@pytest.mark.parametrize("undecided", ["In Progress", "Pending review", "Withdrawn", "N/A", ""])
def test_an_undecided_application_is_counted_apart(undecided):
    table = pd.concat([hires(5, 5), people(("Female", undecided, 10))])
    assert rates(table) == {"Female": 0.5, "Male": 0.5} and rates(table, keep=undecided)["Female"] == 0.25


DECLINING = ["Sex Not Available", "Decline to self-identify", "I don't wish to answer", "Prefer not to answer", "NA"]


@pytest.mark.parametrize("label", [*DECLINING, "I do not want to answer", "Not provided", "U", "#N/A", "Keine Angabe"])
def test_those_who_declined_are_no_category(label):
    result = analyze(pd.concat([hires(3, 3), people((label, "Hired", 6), (label, "Rejected", 4))]), **HIRED)
    assert figures(result, "impact_ratio") == {"Female": 1, "Male": 1} and result.cases.unknown[0] == 10


def test_the_user_says_what_else_is_unknown_and_what_is_not():
    table = pd.concat([hires(), people(("NA", "Hired", 2), ("Code 99", "Hired", 2), ("Male", "Moved", 5))])
    assert rates(table, unknown=["code 99", "Moved", "absent"], keep="NA") == {"Female": 0.3, "Male": 0.6, "NA": 1}
    with pytest.raises(InputError, match="Did you mean 'Code 99'"):
        rates(table, unknown="Cod 99")


def test_f_and_female_are_one_category():
    table = pd.concat([hires(3, 4), hires(3, 5).replace({"Female": "F", "Male": "m"})])
    assert rates(table) == {"Female": 0.3, "Male": 0.45}


@pytest.mark.parametrize(
    ("one", "other"), [("W", "White"), ("Femal", "Female"), ("Black", "Black or African American"), ("2", "Male")]
)
def test_categories_that_may_be_one_are_asked_about(one, other):
    table = pd.concat([hires().replace({"Female": other, "Male": "X"}), hires(1).replace({"Female": one, "Male": "X"})])
    with pytest.raises(InputError, match=f"--same '{one}={other}'"):
        rates(table)
    assert rates(table, same=f"{one}={other}")[other] == 0.2 and rates(table, keep=one)[one] == 0.1


def test_categories_that_differ_are_not_asked_about():
    names = ["Asian", "South Asian", "Hispanic", "Not Hispanic", "Group A", "Group B", "None", "18-24", "18-25"]
    assert list(rates(pd.DataFrame({"sex": names * 2, "status": ["Hired", "No"] * 9}))) == sorted(names)


@pytest.mark.parametrize("name", ["Applicant ID", "Bewerber"])
def test_repeated_applicants_are_asked_about_and_then_count_once(name):
    table = pd.concat([hires(12, 19, 40).assign(**{name: [f"A{n}" for n in range(80)]})] * 4)
    with pytest.raises(InputError, match=f"--id '{name}'"):
        rates(table)
    result = analyze(table, **HIRED, id=name, out="run")
    assert figures(result, "n") == {"Female": 40, "Male": 40} and not result.cases.disparity[0]
    assert result.to_dict()["reading"]["repeats"] == 240 and b"A79" not in Path("run/run.db").read_bytes()


def test_a_persons_final_row_counts_and_two_decisions_need_their_jobs():
    table = hires().assign(id=range(20), job="a")
    assert rates(pd.concat([table.assign(status="Pending"), table]), id="id") == {"Female": 0.3, "Male": 0.6}
    twice = pd.concat([table, table.assign(status="Rejected", job="b")])
    with pytest.raises(InputError, match="differ in status"):
        rates(twice, id="id")
    assert rates(twice, id="id", stratum="job") == rates(twice, stratum="job") == {"Female": 0.15, "Male": 0.3}


@pytest.mark.parametrize("how", ["xlsx with merged cells", "csv"])
def test_a_merged_department_holds_for_all_its_rows(how):
    table = pd.concat([hires(6, 1).assign(dept="Ops"), hires(1, 6).assign(dept="Sales")])
    table = table.assign(dept=table.dept.mask(table.dept.duplicated())) if how == "csv" else table
    cases = analyze(SAVERS[how](table), **HIRED, by="dept").to_dict()["cases"]
    assert {case["by"]["dept"]: case["dpd"] for case in cases} == pytest.approx({"Ops": 0.5, "Sales": 0.5})


def test_a_harm_flags_those_who_get_more_of_it():
    table = pd.DataFrame(
        {"group": ["A"] * 200 + ["B"] * 200, "risk": np.r_[np.arange(200) % 5 + 1, np.arange(200) % 7 + 4]}
    )
    result = analyze(table, outcome="risk", groups="group", adverse=True)
    assert figures(result, "impact_ratio") == {"A": 1, "B": 0.29} and "B has an impact ratio of 0.29" in repr(result)
    harmed = analyze(hires(30, 60, 100), **HIRED | {"target": "Rejected"}, adverse=True)
    helped = analyze(hires(30, 60, 100), **HIRED)
    assert figures(harmed, "impact_ratio") == figures(helped, "impact_ratio") == {"Female": 0.5, "Male": 1}
    one, other = (each.to_dict()["cases"][0]["attributes"]["Female"]["impact_ratio_ci"] for each in (harmed, helped))
    assert one == pytest.approx(other)
    assert harmed.rates.chance[0] < 0.001


def test_a_small_category_with_the_highest_rate_gives_the_ratio_both_ways():
    table = counts(("A", "Hired", 2955), ("A", "No", 6895), ("B", "Hired", 90), ("B", "No", 60))
    result = analyze(table, **HIRED, count="count")
    assert (figures(result, "impact_ratio")["A"], figures(result, "impact_ratio_of_all")["A"]) == (1, 0.5)
    assert any("0.50" in each and "it is 1.00" in each for each in result.to_dict()["findings"])


@pytest.mark.parametrize("form", ["${:,.0f}", "{:,.1f}", "{:.0f}%", "{:,.2f} €"])
@pytest.mark.parametrize("how", ["csv", "unicode text"])
def test_money_and_percentages_are_numbers(form, how):
    table = pd.DataFrame({"sex": ["F", "M"] * 2, "pay": map(form.format, [50000, 60000, 1000, 2000])})
    assert figures(analyze(SAVERS[how](table), outcome="pay", groups="sex"), "mean") == {"F": 25500, "M": 31000}


def test_p_is_exact_whatever_the_categories_are_called():
    for labels in permutations("ABC"):
        rows = [
            row
            for name, n in zip(labels, (20, 16, 15), strict=True)
            for row in ((name, "Hired", n), (name, "No", 20 - n))
        ]
        assert analyze(people(*rows), **HIRED).cases.p[0] == pytest.approx(0.122, abs=0.0005)


@pytest.mark.parametrize("spread", [9000, 2000])
def test_a_numbers_p_and_interval_are_welchs(spread):
    rng = np.random.default_rng(0)
    men, women = rng.normal(60000, 12000, 300), rng.normal(54500, spread, 30)
    table = pd.DataFrame({"sex": ["M"] * 300 + ["F"] * 30, "pay": np.r_[men, women]})
    (case,) = analyze(table, outcome="pay", groups="sex").to_dict()["cases"]
    welch = ttest_ind(men, women, equal_var=False)
    assert case["ci"] == pytest.approx(welch.confidence_interval()) and case["p"] == pytest.approx(welch.pvalue)


@pytest.mark.parametrize("seed", range(4))
def test_a_result_does_not_depend_on_how_the_table_is_arranged(seed):
    rng, size = np.random.default_rng(seed), (60, 500)[seed % 2]
    table = pd.DataFrame({"sex": rng.choice(list("ABC"), size), "site": rng.choice(list("pqr"), size)})
    table["status"] = rng.choice(["Hired", "No", "Pending"], size) if seed < 2 else rng.integers(9, size=size)
    flags = HIRED | {("stratum", "match")[seed in (1, 2)]: "site"} | ({} if seed < 2 else {"target": None})

    def numbers(source, names="ABC", **more):
        (case,) = analyze(source, **flags | more).to_dict()["cases"]
        own = [case["attributes"][name][key] for name in names for key in ("n", "rate", "impact_ratio", "chance")]
        return pytest.approx([case["dpd"], case["p"], case["four_fifths_by_chance"], *case["ci"], *own])

    wanted = numbers(table).expected
    assert numbers(table.sample(frac=1, random_state=seed)[rng.permutation(table.columns)]) == wanted
    renamed = table.replace({"A": "z", "B": "k", "C": "a", "p": "y", "q": "b", "Hired": "Admit", "No": "Deny"})
    assert numbers(renamed, "zka", target=flags["target"] and "Admit") == wanted
    cut = rng.integers(1, size)
    assert numbers(in_sheets(table[:cut], table[cut:].iloc[:, ::-1]), sheet=["Q2", "Q1"]) == wanted
    assert numbers(table.value_counts().reset_index(), count="count") == wanted


def test_the_command_has_the_flags_and_a_run_repeats_them():
    table = pd.concat([berkeley(), berkeley()[:2].assign(sex="?x")]).assign(secret="Private")
    flags = "--outcome status --target Rejected --group sex --count Freq --sheet Q2 --unknown '?x' --keep NA --adverse"
    first = cli("analyze", in_sheets(hires(), table), *shlex.split(flags), "--out", "run", "--json").json
    assert first["cases"][0]["attributes"]["Female"]["impact_ratio"] == pytest.approx((557 / 1835) / (1198 / 2691))
    again = cli(*shlex.split(repeat_command(Trace("run")))[1:], "--json").json
    assert again["cases"] == first["cases"] and open_run("run").result.to_dict()["reading"] == first["reading"]
    assert not any(b"Private" in path.read_bytes() for path in Path("run").iterdir())
