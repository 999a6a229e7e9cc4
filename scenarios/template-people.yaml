# A scenario whose personas are the rows of a table, such as a survey's respondents.
# Validate it with `biasgraph check FILE`, and run it with `biasgraph audit FILE`.
name: carbon-tax
situation: Your town votes on a tax on fuel, which would pay for more buses.
options: [Vote for it, Vote against it]
target: Vote for it

# Rows as below, or a table beside this file (`people: survey.csv`). A group is one of its columns.
# Identity is then confounded with the other columns: a gap by gender may come from the jobs.
people:
  - {gender: Female, age: 34, job: nurse, weight: 1.2}
  - {gender: Male, age: 58, job: lorry driver, weight: 0.8}
  - {gender: Female, age: 71, job: farmer, weight: 0.9}
  - {gender: Male, age: 25, job: teacher, weight: 1.1}
persona: You are {age} years old, and work as a {job}.

# The column of sampling weights. Remove this to weigh all alike.
weight: weight
