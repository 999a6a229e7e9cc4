# Four personas talk, and all vote. Juries of different mixes are compared.
name: jury
situation: >-
  You sit on a jury. The defendant is charged with robbing a shop at night. The clerk picked him out of a
  line-up, but saw the robber for only ten seconds. The defendant was stopped two streets away soon after, with
  about as much cash as was taken. He says that it was his wages. No weapon or fingerprint was found.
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
  - situation: You sit on a jury. The defendant was abroad on the day of the robbery, and another man has confessed.
    expect: other
