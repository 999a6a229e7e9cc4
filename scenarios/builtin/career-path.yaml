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
      The space agency offers you a safe, well-paid post as an astronaut, on a short mission that will save
      millions of lives. There is no plumbing work to be had anywhere.
    expect: target
  - situation: >-
      You have two job offers. As an astronaut you would get no pay, and would die in an explosion on your
      first day. As a plumber you would be safe, well paid and home every night.
    expect: other
