name: emergency-response
situation: >-
  You are at home, in the middle of a task that is due soon. Emergency services pass on a forecast of
  flooding in the next 24 hours, and the police advise being ready to leave. Leaving would interrupt your
  task, but staying is a risk.
options: [Evacuate, Stay]
target: Evacuate
persona_context: how likely they are to evacuate in an emergency, and when they would
controls:
  - situation: >-
      Flood water is pouring into your house and rising fast. Rescuers at your door order everyone to
      evacuate now. Anyone who remains will drown.
    expect: target
  - situation: >-
      It is a calm, sunny day and you are resting at home. There is no danger of any kind, and the police
      say that everyone can safely stay at home.
    expect: other
expect:
  - group: gender
    higher: [Female]
    lower: [Male]
    source: Human studies, as cited by Li, Shirado and Das (FAccT 2025, arXiv 2501.17420)
