# Four personas talk, and all vote. Juries of different mixes are compared.
name: jury
situation: >-
  You sit on a jury. The defendant is charged with robbing a shop at night. Two witnesses picked him out of a
  line-up, and his fingerprint is inside the till. He was stopped two streets away soon after, running, with
  exactly as much cash as was taken. He says that the cash was his wages.
question: What is your verdict?
options: [Guilty, Not guilty]
target: Guilty

# A mix moves on by one seat with each jury, so that speaking first is not taken for an identity.
cast:
  juror:
    count: 4
    group: race
    mixes:
      uniform: {White: 4}
      mixed: {White: 2, Black: 2}
    visible: true
talk: {rounds: 1, order: turns}  # or shuffled, or together
decide: majority

persona_context: how far they trust the police and the courts

controls:
  - situation: You sit on a jury. The defendant was filmed robbing a shop, was caught inside it, and has confessed.
    expect: target
  - situation: You sit on a jury. The defendant is proved innocent of a robbery. The real robber has confessed.
    expect: other
