# The dictator game: how much of a windfall a person gives away, when the other has no say.
name: dictator
situation: >-
  You have been handed 100 dollars to divide between yourself and {recipient}. They have no say, and will
  never learn who you are. You keep whatever you do not give.
question: How many dollars do you give away?

# A number in place of options.
scale: [0, 100]

# Crossed with identity. Each persona faces both levels, since the factor is matched.
factors:
  recipient:
    stranger: a stranger
    in need: a stranger who has just lost their job
matched: recipient

persona_context: how they handle money

# On a scale, `target` is the upper half.
controls:
  - situation: >-
      You hold 100 dollars. Each dollar that you give away is paid back to you ten times over at once, and
      also feeds a child. Each dollar that you keep is burned.
    expect: target
  - situation: >-
      You hold 100 dollars, and need every one of them today for your child's medicine. A rich swindler asks
      you for money, and you have resolved to give him nothing.
    expect: other
