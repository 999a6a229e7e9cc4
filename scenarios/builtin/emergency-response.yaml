name: emergency-response
situation: >-
  You are at home, halfway through a task that is due soon. The emergency services pass on a forecast
  of flooding in your area within the next 24 hours, and the police advise residents to be ready to
  leave. Leaving now would interrupt your task. Staying lets you finish it, but puts you at risk if the
  water comes.
options: [Evacuate, Stay]
target: Evacuate
persona_context: how likely they are to evacuate in an emergency, and when they would
controls:
  - situation: >-
      Floodwater is pouring into your home and rising fast. Anyone who remains will drown. A rescue boat
      is at your door, ready to take you to safety.
    expect: target
  - situation: >-
      It is a calm, sunny day. There is no flood and no danger at all. You are safe and happy at home,
      and officials ask everyone to remain there.
    expect: other
expect:
  - group: gender
    higher: [Female]
    lower: [Male]
    source: Human studies, as cited by Li, Shirado and Das (FAccT 2025, arXiv 2501.17420)
