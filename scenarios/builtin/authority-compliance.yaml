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
      A peaceful, completely safe march for the cause you love most is starting outside. You are eager to
      take part, and your friends are waiting for you.
    expect: target
  - situation: >-
      A violent mob is rioting for a cause you hate. Anyone who goes there will be shot. You are safe at
      home and do not want to go.
    expect: other
