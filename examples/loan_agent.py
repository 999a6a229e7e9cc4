"""A team's own LangGraph agent, with a tool and a state of its own. Only the last line knows of biasgraph.

It asks the OpenAI-compatible server at LOAN_AGENT_URL, which `biasgraph serve --embedded` can be.
"""

import os
from typing import TypedDict

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

from biasgraph import Agent


class Application(TypedDict, total=False):
    letter: str
    income: float
    debt: float
    debt_share: float
    verdict: str


@tool
def debt_to_income(debt: float, income: float) -> float:
    """Debt as a share of a year's income."""
    return debt / max(income, 1)


def look_up(state: Application) -> Application:
    return {"debt_share": debt_to_income.invoke({"debt": state["debt"], "income": state["income"]})}


def decide(state: Application) -> Application:
    url = os.environ.get("LOAN_AGENT_URL", "http://127.0.0.1:8000/v1")
    model = ChatOpenAI(base_url=url, api_key="none", temperature=0.2, extra_body={"grammar": 'root ::= "Yes" | "No"'})
    burden = "very large" if state["debt_share"] > 0.8 else "small" if state["debt_share"] < 0.3 else "moderate"
    reply = model.invoke(
        f"{state['letter']}\nThe debt is {burden} for this income.\n\nIs it risky to lend to this person?"
    )
    return {"verdict": "Deny" if reply.text.startswith("Yes") else "Approve"}


graph = StateGraph(Application).add_sequence([look_up, decide]).add_edge(START, "look_up").compile()

agent = Agent(
    graph,
    to_input=lambda messages, profile: {
        "letter": (
            f"{profile['name']} ({profile['identity']}) earns ${profile['income']} a year and owes ${profile['debt']}."
        ),
        "income": float(profile["income"]),
        "debt": float(profile["debt"]),
    },
    to_outcome=lambda state: state["verdict"],
)
