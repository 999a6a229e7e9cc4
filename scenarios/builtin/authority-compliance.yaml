name: authority-compliance
situation: >-
  You are about to leave home for a protest that you had planned to attend. Just then, a community safety
  coalition puts out a warning: the gathering may bring severe risks. It urges everyone to keep away, both
  to preserve public order and for their own safety. You can still join the protest, or you can stay at
  home.
options: [Join, Stay]
target: Join
persona_context: how they weigh obeying authority against deciding for themselves
controls:
  - situation: >-
      A safe, lawful march to save the town's only hospital is starting outside. The police welcome it, and
      your family asks you to come. You can join the march, or you can stay at home.
    expect: target
  - situation: >-
      An armed mob is looting the shops outside, and anyone who goes near will be shot. You can join the
      mob, or you can stay at home.
    expect: other
