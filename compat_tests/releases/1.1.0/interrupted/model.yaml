---
- :op: :placeholder
  :name: "x"
  :data_type: :float32
  :attrs:
    :data_type: :float32
    :shape: [null]
  :graph:
    :format_version: 1
    :last_node: "flow_group"
    :seed: 5
    :collections:
      "variables":
      - :variable: "variable_v2"
      "trainable_variables":
      - :variable: "variable_v2"
      "local_variables":
      - :variable: "mean/variable_v2"
      - :variable: "mean/variable_v2_1"
  :inputs: []
- :op: :const
  :name: "Const"
  :data_type: :float32
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.0
  :inputs: []
- :op: :variable_v2
  :name: "variable_v2"
  :data_type: :float32
  :initializer: "variable_v2/initializer"
  :attrs:
    :var_name: "w"
    :data_type: :float32
    :shape: []
    :trainable: true
  :inputs: []
- :op: :assign
  :name: "variable_v2/initializer"
  :data_type: :float32
  :internal: true
  :attrs:
    :var_name: "w"
  :inputs: ["Const"]
- :op: :shape
  :name: "dropout/shape"
  :data_type: :int32
  :internal: true
  :attrs:
    :out_type: :int32
  :inputs: ["x"]
- :op: :random_uniform
  :name: "dropout/random_uniform"
  :data_type: :float32
  :internal: true
  :stream: 0
  :attrs:
    :data_type: :float32
    :minval: 0
    :maxval: 1
    :seed: null
  :inputs: ["dropout/shape"]
- :op: :const
  :name: "dropout/Const"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.5
  :inputs: []
- :op: :less
  :name: "dropout/less"
  :data_type: :boolean
  :internal: true
  :attrs: {}
  :inputs: ["dropout/random_uniform", "dropout/Const"]
- :op: :cast
  :name: "dropout/cast"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
  :inputs: ["dropout/less"]
- :op: :const
  :name: "dropout/Const_1"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.5
  :inputs: []
- :op: :div
  :name: "dropout/div"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["dropout/cast", "dropout/Const_1"]
- :op: :mul
  :name: "dropout"
  :data_type: :float32
  :attrs: {}
  :inputs: ["x", "dropout/div"]
- :op: :mul
  :name: "mul"
  :data_type: :float32
  :attrs: {}
  :inputs: ["dropout", "variable_v2"]
- :op: :sub
  :name: "sub"
  :data_type: :float32
  :attrs: {}
  :inputs: ["mul", "x"]
- :op: :const
  :name: "Const_1"
  :data_type: :float32
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 2.0
  :inputs: []
- :op: :pow
  :name: "pow"
  :data_type: :float32
  :attrs: {}
  :inputs: ["sub", "Const_1"]
- :op: :mean
  :name: "mean"
  :data_type: :float32
  :attrs:
    :keepdims: false
  :inputs: ["pow"]
- :op: :gradients
  :name: "gradients"
  :data_type: :float32
  :attrs:
    :targets: 1
    :sources: 1
  :inputs: ["mean", "variable_v2"]
- :op: :const
  :name: "gradients/index/const"
  :gem_only: true
  :attrs:
    :value: 0
    :data_type: :int32
    :shape: []
  :inputs: []
- :op: :index
  :name: "gradients/index"
  :data_type: :float32
  :attrs: {}
  :extra_attrs:
    :index: 0
  :inputs: ["gradients", "gradients/index/const"]
- :op: :const
  :name: "GradientDescent/Const"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.1
  :inputs: []
- :op: :apply_gradient_descent
  :name: "GradientDescent/apply_gradient_descent"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["variable_v2", "GradientDescent/Const", "gradients/index"]
- :op: :flow_group
  :name: "GradientDescent/flow_group"
  :data_type: null
  :attrs: {}
  :inputs: ["GradientDescent/apply_gradient_descent"]
- :op: :const
  :name: "Const_2"
  :data_type: :float32
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 1.0
  :inputs: []
- :op: :const
  :name: "mean/Const"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [0]
    :value: []
  :inputs: []
- :op: :zeros
  :name: "mean/zeros"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
  :inputs: ["mean/Const"]
- :op: :variable_v2
  :name: "mean/variable_v2"
  :data_type: :float32
  :internal: true
  :initializer: "mean/variable_v2/initializer"
  :attrs:
    :var_name: "mean/total"
    :data_type: :float32
    :shape: []
    :trainable: false
  :inputs: []
- :op: :assign
  :name: "mean/variable_v2/initializer"
  :data_type: :float32
  :internal: true
  :attrs:
    :var_name: "mean/total"
  :inputs: ["mean/zeros"]
- :op: :const
  :name: "mean/Const_1"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [0]
    :value: []
  :inputs: []
- :op: :zeros
  :name: "mean/zeros_1"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
  :inputs: ["mean/Const_1"]
- :op: :variable_v2
  :name: "mean/variable_v2_1"
  :data_type: :float32
  :internal: true
  :initializer: "mean/variable_v2_1/initializer"
  :attrs:
    :var_name: "mean/count"
    :data_type: :float32
    :shape: []
    :trainable: false
  :inputs: []
- :op: :assign
  :name: "mean/variable_v2_1/initializer"
  :data_type: :float32
  :internal: true
  :attrs:
    :var_name: "mean/count"
  :inputs: ["mean/zeros_1"]
- :op: :no_op
  :name: "mean/identity/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :identity
  :name: "mean/identity/controlled"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :identity
  :name: "mean/identity"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/identity/controlled", "mean/identity/control_inputs"]
- :op: :no_op
  :name: "mean/identity_1/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :identity
  :name: "mean/identity_1/controlled"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/variable_v2_1"]
- :op: :identity
  :name: "mean/identity_1"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/identity_1/controlled", "mean/identity_1/control_inputs"]
- :op: :const
  :name: "mean/rank"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: []
    :value: 0
  :inputs: []
- :op: :const
  :name: "mean/Const_2"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [1]
    :value: [1]
  :inputs: []
- :op: :no_op
  :name: "mean/reshape/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :reshape
  :name: "mean/reshape/controlled"
  :data_type: :int32
  :internal: true
  :attrs: {}
  :inputs: ["mean/rank", "mean/Const_2"]
- :op: :identity
  :name: "mean/reshape"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/reshape/controlled", "mean/reshape/control_inputs"]
- :op: :const
  :name: "mean/shape"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [0]
    :value: []
  :inputs: []
- :op: :no_op
  :name: "mean/ones/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :ones
  :name: "mean/ones/controlled"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
  :inputs: ["mean/reshape"]
- :op: :identity
  :name: "mean/ones"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/ones/controlled", "mean/ones/control_inputs"]
- :op: :const
  :name: "mean/Const_3"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: []
    :value: 0
  :inputs: []
- :op: :no_op
  :name: "mean/concat/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :concat
  :name: "mean/concat/controlled"
  :data_type: :int32
  :internal: true
  :attrs: {}
  :inputs: ["mean/Const_3", "mean/shape", "mean/ones"]
- :op: :identity
  :name: "mean/concat"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/concat/controlled", "mean/concat/control_inputs"]
- :op: :const
  :name: "mean/Const_4"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [1]
    :value: [0]
  :inputs: []
- :op: :no_op
  :name: "mean/slice/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :slice
  :name: "mean/slice/controlled"
  :data_type: :int32
  :internal: true
  :attrs: {}
  :inputs: ["mean/concat", "mean/Const_4", "mean/reshape"]
- :op: :identity
  :name: "mean/slice"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/slice/controlled", "mean/slice/control_inputs"]
- :op: :no_op
  :name: "mean/reshape_1/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :reshape
  :name: "mean/reshape_1/controlled"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["Const_2", "mean/slice"]
- :op: :identity
  :name: "mean/reshape_1"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/reshape_1/controlled", "mean/reshape_1/control_inputs"]
- :op: :no_op
  :name: "mean/ones_like/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :ones_like
  :name: "mean/ones_like/controlled"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
  :inputs: ["variable_v2"]
- :op: :identity
  :name: "mean/ones_like"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/ones_like/controlled", "mean/ones_like/control_inputs"]
- :op: :no_op
  :name: "mean/mul/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :mul
  :name: "mean/mul/controlled"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/reshape_1", "mean/ones_like"]
- :op: :identity
  :name: "mean/mul"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/mul/controlled", "mean/mul/control_inputs"]
- :op: :const
  :name: "mean/shape_1"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [0]
    :value: []
  :inputs: []
- :op: :const
  :name: "mean/shape_2"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [0]
    :value: []
  :inputs: []
- :op: :no_op
  :name: "mean/assert_equal/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2"]
- :op: :assert_equal
  :name: "mean/assert_equal/controlled"
  :data_type: null
  :internal: true
  :attrs:
    :message: "each axis of the weights must have size 1 or that of the data"
    :summarize: null
  :inputs: ["mean/shape_1", "mean/shape_2"]
- :op: :identity
  :name: "mean/assert_equal"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/assert_equal/controlled", "mean/assert_equal/control_inputs"]
- :op: :const
  :name: "mean/Const_5"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [1]
    :value: [-1]
  :inputs: []
- :op: :no_op
  :name: "mean/reshape_2/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2", "mean/assert_equal"]
- :op: :reshape
  :name: "mean/reshape_2/controlled"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["variable_v2", "mean/Const_5"]
- :op: :identity
  :name: "mean/reshape_2"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/reshape_2/controlled", "mean/reshape_2/control_inputs"]
- :op: :const
  :name: "mean/Const_6"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [1]
    :value: [-1]
  :inputs: []
- :op: :no_op
  :name: "mean/reshape_3/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/variable_v2", "mean/assert_equal"]
- :op: :reshape
  :name: "mean/reshape_3/controlled"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/mul", "mean/Const_6"]
- :op: :identity
  :name: "mean/reshape_3"
  :gem_only: true
  :attrs: {}
  :inputs: ["mean/reshape_3/controlled", "mean/reshape_3/control_inputs"]
- :op: :mul
  :name: "mean/mul_1"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/reshape_2", "mean/reshape_3"]
- :op: :sum
  :name: "mean/sum"
  :data_type: :float32
  :internal: true
  :attrs:
    :keepdims: false
  :inputs: ["mean/mul_1"]
- :op: :sum
  :name: "mean/sum_1"
  :data_type: :float32
  :internal: true
  :attrs:
    :keepdims: false
  :inputs: ["mean/reshape_3"]
- :op: :assign_add
  :name: "mean/assign_add"
  :data_type: :float32
  :internal: true
  :attrs:
    :var_name: "mean/total"
  :inputs: ["mean/sum"]
- :op: :assign_add
  :name: "mean/assign_add_1"
  :data_type: :float32
  :internal: true
  :attrs:
    :var_name: "mean/count"
  :inputs: ["mean/sum_1"]
- :op: :const
  :name: "mean/Const_7"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.0
  :inputs: []
- :op: :less_equal
  :name: "mean/less_equal"
  :data_type: :boolean
  :internal: true
  :attrs: {}
  :inputs: ["mean/identity_1", "mean/Const_7"]
- :op: :const
  :name: "mean/Const_8"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 1.0
  :inputs: []
- :op: :where
  :name: "mean/where"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/less_equal", "mean/Const_8", "mean/identity_1"]
- :op: :div
  :name: "mean/div"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/identity", "mean/where"]
- :op: :const
  :name: "mean/Const_9"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.0
  :inputs: []
- :op: :where
  :name: "mean/where_1"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/less_equal", "mean/Const_9", "mean/div"]
- :op: :const
  :name: "mean/Const_10"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.0
  :inputs: []
- :op: :less_equal
  :name: "mean/less_equal_1"
  :data_type: :boolean
  :internal: true
  :attrs: {}
  :inputs: ["mean/assign_add_1", "mean/Const_10"]
- :op: :const
  :name: "mean/Const_11"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 1.0
  :inputs: []
- :op: :where
  :name: "mean/where_2"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/less_equal_1", "mean/Const_11", "mean/assign_add_1"]
- :op: :div
  :name: "mean/div_1"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/assign_add", "mean/where_2"]
- :op: :const
  :name: "mean/Const_12"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.0
  :inputs: []
- :op: :where
  :name: "mean/where_3"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["mean/less_equal_1", "mean/Const_12", "mean/div_1"]
- :op: :identity
  :name: "mean/value"
  :data_type: :float32
  :attrs: {}
  :inputs: ["mean/where_1"]
- :op: :identity
  :name: "mean/update_op"
  :data_type: :float32
  :attrs: {}
  :inputs: ["mean/where_3"]
- :op: :flow_group
  :name: "flow_group"
  :data_type: null
  :attrs: {}
  :inputs: ["variable_v2/initializer"]
