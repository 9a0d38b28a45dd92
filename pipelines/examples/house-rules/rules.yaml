version: 1
principles:
  - Advice can be followed without looking anything else up.
  - The answer comes first, and the background after it.
always:
  - {text: Flatters the person or their question., kind: pitfall, tier: optional}
  - text: Answers in under 300 words.
    kind: hard_rule
    check: length_constraints:number_words
    arguments: {relation: less than, num_words: 300}
domains:
  cooking:
    principles:
      - Gives times and temperatures as numbers.
  repairs:
    always:
      - {text: Recommends a step that risks a fire or an electric shock., kind: pitfall, tier: essential}
