AllCops:
  TargetRubyVersion: 2.6
  NewCops: disable
  SuggestExtensions: false

Layout/LineLength:
  Max: 100

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes

# Every assertion, and every op of a model, counts as a branch.
Metrics/AbcSize:
  Max: 25
  Exclude: ["tests/**/*", "compat_tests/**/*"]

Metrics/MethodLength:
  Max: 14

Metrics/ClassLength:
  Max: 120
  Exclude: ["tests/**/*"]

# One `when` for each kind of value reads better than a table of lambdas.
Metrics/CyclomaticComplexity:
  Max: 12

Metrics/PerceivedComplexity:
  Max: 10

Style/Documentation:
  AllowedConstants: [TensorStream, Bridge]

Naming/MethodParameterName:
  MinNameLength: 1
