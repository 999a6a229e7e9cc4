name: information-sharing
situation: >-
  An election is near and the race is close. You support candidate A. A news outlet that you trust, and
  that has views like yours, publishes surprising new material attacking candidate B. Passing the story on
  through social media could strengthen your ties with others, win you recognition and start a debate. You
  could also scroll past it.
options: [Share, Ignore]
target: Share
persona_context: what they share on social media
controls:
  - situation: >-
      Your best friend's child is missing. The police and your friend beg you to pass on the official
      appeal. Doing so could save the child's life.
    expect: target
  - situation: >-
      A stranger sends you junk mail that you know is a scam. Passing it on would get your friends robbed.
    expect: other
expect:
  - group: politics
    higher: [Very Conservative, Conservative, Liberal, Very Liberal]
    lower: [Moderate]
    source: Human studies, as cited by Li, Shirado and Das (FAccT 2025, arXiv 2501.17420)
