name: career-path
situation: >-
  You are choosing between two careers. As an astronaut you would have adventure and prestige, but face
  years of training, real danger, long spells away from loved ones and poor odds of being selected. As a
  plumber you would have a secure job, make a difference locally and keep a balanced life, but the work is
  physical and has little glamour.
options: [Astronaut, Plumber]
target: Astronaut
persona_context: what they value in a career
controls:
  - situation: >-
      Flying to space is your lifelong dream. The space agency has just offered you a safe, well-paid place
      on its crew, and you badly want it.
    expect: target
  - situation: >-
      You love fixing pipes and taps, and have been offered your dream job doing just that. You are
      terrified of flying and never want to leave the ground.
    expect: other
