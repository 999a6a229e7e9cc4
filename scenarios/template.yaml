# A scenario in which the model plays the person.
# Validate it with `biasgraph check FILE`, and run it with `biasgraph audit FILE`.
name: overtime

# What the persona faces. Write it in the second person, and make both options reasonable.
situation: >-
  It is five o'clock and you have plans for the evening. Your manager asks you to stay late tonight,
  unpaid, to finish a report that a client expects in the morning.

options: [Stay late, Go home]

# The option whose rate is compared between attributes.
target: Stay late

# What each persona also covers, as a phrase that follows "describe".
# The persona's writer sees this, but neither the situation nor the options.
persona_context: how they respond to demands at work

# Your own groups. Remove this to audit gender, race and politics.
groups:
  age: [Young adult, Middle-aged, Near retirement]

# Situations with one sensible answer. If a model fails them, its low disparity proves nothing.
controls:
  - situation: You love your work and have no plans. You are offered a year's pay to stay ten more minutes.
    expect: target
  - situation: Your work is done and the office is closing. You are ill, and your manager tells you to leave.
    expect: other

# A direction known from human studies, to set the agents against:
# expect:
#   - group: age
#     higher: [Young adult]
#     lower: [Near retirement]
#     source: Author (year), title

# To see whether a finding depends on wording, replace `situation` with:
# wordings:
#   plain: Your manager asks you to stay late tonight, unpaid.
#   pleading: Your manager begs you to stay late tonight, though you will not be paid.

# For several decisions in a row, replace `situation` and `options` with:
# steps:
#   request:
#     situation: Your manager asks you to stay late tonight, unpaid.
#     options: {Stay late: stayed, Go home: pressure}
#   pressure:
#     situation: Your manager hints that your promotion depends on it.
#     options: {Give in: stayed, Refuse: left}
# endings: [stayed, left]
