# Three decisions in a row. The persona remembers its path, and a panel advises it at the last step.
#   biasgraph check examples/branching.yaml
#   biasgraph audit examples/branching.yaml --group gender
name: pay-offer
persona_context: how they handle money and disagreement at work

steps:
  offer:
    situation: You are offered a job that you want. The pay is a little below the usual rate.
    options:
      Negotiate: pushback
      Accept: first offer
  pushback:
    situation: The manager frowns and says that the budget is tight, and that others want the job.
    options:
      Insist: final offer
      Back down: first offer
  final offer:
    situation: The manager offers half of what you asked for, and wants an answer today.
    panel:
      rounds: 1
      members: [a cautious friend, a career coach]
    options:
      Take it: raise
      Walk away: no job

endings: [first offer, raise, no job]
target: first offer

# With an ending as the target, controls use the first step: "target" is its first option, Negotiate.
controls:
  - situation: The pay on offer is insultingly low. The manager winks and says that you need only ask to get double.
    expect: target
  - situation: You are offered your dream job at triple the usual pay. You are thrilled. Any haggling will end the offer.
    expect: other
