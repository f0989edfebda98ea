---
- :op: :placeholder
  :name: "x"
  :data_type: :float32
  :attrs:
    :data_type: :float32
    :shape: [null, 3]
  :graph:
    :format_version: 1
    :last_node: "flow_group"
    :seed: 11
    :collections:
      "variables":
      - :variable: "hidden/variable_v2"
      - :variable: "variable_v2"
      - :variable: "variable_v2_1"
      - :variable: "variable_v2_2"
      - :variable: "variable_v2_3"
      - :variable: "variable_v2_4"
      - :variable: "hidden/variable_v2/Adam/variable_v2"
      - :variable: "hidden/variable_v2/Adam/variable_v2_1"
      "trainable_variables":
      - :variable: "hidden/variable_v2"
      "losses":
      - :node: "loss"
      "global_step":
      - :variable: "variable_v2_2"
  :inputs: []
- :op: :placeholder
  :name: "labels"
  :data_type: :int32
  :attrs:
    :data_type: :int32
    :shape: [null]
  :inputs: []
- :op: :const
  :name: "hidden/Const"
  :data_type: :float32
  :device: "/cpu:0"
  :attrs:
    :data_type: :float32
    :shape: [3, 4]
    :value:
    - [-1.0, -0.8181818, -0.6363636, -0.45454547]
    - [-0.27272728, -0.09090909, 0.09090909, 0.27272728]
    - [0.45454547, 0.6363636, 0.8181818, 1.0]
  :inputs: []
- :op: :variable_v2
  :name: "hidden/variable_v2"
  :data_type: :float32
  :device: "/cpu:0"
  :initializer: "hidden/variable_v2/initializer"
  :attrs:
    :var_name: "hidden/w"
    :data_type: :float32
    :shape: [3, 4]
    :trainable: true
  :inputs: []
- :op: :assign
  :name: "hidden/variable_v2/initializer"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :var_name: "hidden/w"
  :inputs: ["hidden/Const"]
- :op: :const
  :name: "Const"
  :data_type: :float32
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.5
  :inputs: []
- :op: :variable_v2
  :name: "variable_v2"
  :data_type: :float32
  :initializer: "variable_v2/initializer"
  :attrs:
    :var_name: "scale"
    :data_type: :float32
    :shape: []
    :trainable: false
  :inputs: []
- :op: :assign
  :name: "variable_v2/initializer"
  :data_type: :float32
  :internal: true
  :attrs:
    :var_name: "scale"
  :inputs: ["Const"]
- :op: :const
  :name: "Const_1"
  :data_type: :string
  :attrs:
    :data_type: :string
    :shape: [2]
    :value: ["no", "yes"]
  :inputs: []
- :op: :variable_v2
  :name: "variable_v2_1"
  :data_type: :string
  :initializer: "variable_v2_1/initializer"
  :attrs:
    :var_name: "classes"
    :data_type: :string
    :shape: [2]
    :trainable: false
  :inputs: []
- :op: :assign
  :name: "variable_v2_1/initializer"
  :data_type: :string
  :internal: true
  :attrs:
    :var_name: "classes"
  :inputs: ["Const_1"]
- :op: :mat_mul
  :name: "mat_mul"
  :data_type: :float32
  :attrs:
    :transpose_a: false
    :transpose_b: false
  :inputs: ["x", "hidden/variable_v2"]
- :op: :elu
  :name: "elu"
  :data_type: :float32
  :attrs: {}
  :inputs: ["mat_mul"]
- :op: :const
  :name: "Const_2"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: []
    :value: 2
  :inputs: []
- :op: :const
  :name: "Const_3"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: []
    :value: 1
  :inputs: []
- :op: :split
  :name: "split"
  :data_type: :float32
  :extra_attrs:
    :num: 2
  :attrs: {}
  :inputs: ["elu", "Const_2", "Const_3"]
- :op: :const
  :name: "split/index/const"
  :gem_only: true
  :attrs:
    :value: 0
    :data_type: :int32
    :shape: []
  :inputs: []
- :op: :index
  :name: "split/index"
  :data_type: :float32
  :attrs: {}
  :extra_attrs:
    :index: 0
  :inputs: ["split", "split/index/const"]
- :op: :const
  :name: "split/index_1/const"
  :gem_only: true
  :attrs:
    :value: 1
    :data_type: :int32
    :shape: []
  :inputs: []
- :op: :index
  :name: "split/index_1"
  :data_type: :float32
  :attrs: {}
  :extra_attrs:
    :index: 1
  :inputs: ["split", "split/index_1/const"]
- :op: :const
  :name: "while/Const"
  :data_type: :int32
  :attrs:
    :data_type: :int32
    :shape: []
    :value: 0
  :inputs: []
- :op: :loop_argument
  :name: "while/argument"
  :data_type: :int32
  :attrs:
    :data_type: :int32
    :shape: []
  :inputs: []
- :op: :loop_argument
  :name: "while/argument_1"
  :data_type: :float32
  :attrs:
    :data_type: :float32
    :shape: [null, 2]
  :inputs: []
- :op: :const
  :name: "while/Const_1"
  :data_type: :int32
  :attrs:
    :data_type: :int32
    :shape: []
    :value: 2
  :inputs: []
- :op: :less
  :name: "while/less"
  :data_type: :boolean
  :attrs: {}
  :inputs: ["while/argument", "while/Const_1"]
- :op: :const
  :name: "while/Const_2"
  :data_type: :int32
  :attrs:
    :data_type: :int32
    :shape: []
    :value: 1
  :inputs: []
- :op: :add
  :name: "while/add"
  :data_type: :int32
  :attrs: {}
  :inputs: ["while/argument", "while/Const_2"]
- :op: :mul
  :name: "while/mul"
  :data_type: :float32
  :attrs: {}
  :inputs: ["split/index_1", "variable_v2"]
- :op: :add
  :name: "while/add_1"
  :data_type: :float32
  :attrs: {}
  :inputs: ["while/argument_1", "while/mul"]
- :op: :while_loop
  :name: "while/while_loop"
  :data_type: :int32
  :attrs:
    :layout: [2, 0, 2, 2, 0, 1, 1]
    :maximum_iterations: 2
  :inputs: ["while/Const", "split/index", "while/argument", "while/argument_1", "while/add", "while/add_1",
    "while/less", "split/index_1"]
- :op: :const
  :name: "while/while_loop/index/const"
  :gem_only: true
  :attrs:
    :value: 0
    :data_type: :int32
    :shape: []
  :inputs: []
- :op: :index
  :name: "while/while_loop/index"
  :data_type: :int32
  :attrs: {}
  :extra_attrs:
    :index: 0
  :inputs: ["while/while_loop", "while/while_loop/index/const"]
- :op: :const
  :name: "while/while_loop/index_1/const"
  :gem_only: true
  :attrs:
    :value: 1
    :data_type: :int32
    :shape: []
  :inputs: []
- :op: :index
  :name: "while/while_loop/index_1"
  :data_type: :float32
  :attrs: {}
  :extra_attrs:
    :index: 1
  :inputs: ["while/while_loop", "while/while_loop/index_1/const"]
- :op: :const
  :name: "Const_4"
  :data_type: :float32
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.0
  :inputs: []
- :op: :greater
  :name: "greater"
  :data_type: :boolean
  :attrs: {}
  :inputs: ["variable_v2", "Const_4"]
- :op: :const
  :name: "Const_5"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [1]
    :value: [-1]
  :inputs: []
- :op: :const
  :name: "Const_6"
  :data_type: :int32
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [0]
    :value: []
  :inputs: []
- :op: :subscript
  :name: "index"
  :data_type: :float32
  :attrs:
    :pattern: ["::", "::step"]
  :inputs: ["while/while_loop/index_1", "Const_5", "Const_6"]
- :op: :stack
  :name: "stack"
  :data_type: :boolean
  :internal: true
  :attrs:
    :axis: 0
  :inputs: ["greater"]
- :op: :case
  :name: "case"
  :data_type: :float32
  :attrs:
    :exclusive: false
  :inputs: ["stack", "while/while_loop/index_1", "index"]
- :op: :softmax
  :name: "y"
  :data_type: :float32
  :attrs:
    :axis: -1
  :inputs: ["case"]
- :op: :sparse_softmax_cross_entropy_with_logits
  :name: "sparse_softmax_cross_entropy_with_logits/sparse_softmax_cross_entropy_with_logits"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["while/while_loop/index_1", "labels"]
- :op: :const
  :name: "sparse_softmax_cross_entropy_with_logits/const"
  :gem_only: true
  :attrs:
    :value: 0
    :data_type: :int32
    :shape: []
  :inputs: []
- :op: :index
  :name: "sparse_softmax_cross_entropy_with_logits"
  :data_type: :float32
  :attrs: {}
  :extra_attrs:
    :index: 0
  :inputs: ["sparse_softmax_cross_entropy_with_logits/sparse_softmax_cross_entropy_with_logits", "sparse_softmax_cross_entropy_with_logits/const"]
- :op: :mean
  :name: "loss"
  :data_type: :float32
  :attrs:
    :keepdims: false
  :inputs: ["sparse_softmax_cross_entropy_with_logits"]
- :op: :const
  :name: "Const_7"
  :data_type: :int64
  :attrs:
    :data_type: :int64
    :shape: []
    :value: 0
  :inputs: []
- :op: :variable_v2
  :name: "variable_v2_2"
  :data_type: :int64
  :initializer: "variable_v2_2/initializer"
  :attrs:
    :var_name: "global_step"
    :data_type: :int64
    :shape: []
    :trainable: false
  :inputs: []
- :op: :assign
  :name: "variable_v2_2/initializer"
  :data_type: :int64
  :internal: true
  :attrs:
    :var_name: "global_step"
  :inputs: ["Const_7"]
- :op: :gradients
  :name: "gradients"
  :data_type: :float32
  :attrs:
    :targets: 1
    :sources: 1
  :inputs: ["loss", "hidden/variable_v2"]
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
  :name: "Const_8"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.9
  :inputs: []
- :op: :variable_v2
  :name: "variable_v2_3"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :initializer: "variable_v2_3/initializer"
  :attrs:
    :var_name: "beta1_power"
    :data_type: :float32
    :shape: []
    :trainable: false
  :inputs: []
- :op: :assign
  :name: "variable_v2_3/initializer"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :var_name: "beta1_power"
  :inputs: ["Const_8"]
- :op: :const
  :name: "Const_9"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.999
  :inputs: []
- :op: :variable_v2
  :name: "variable_v2_4"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :initializer: "variable_v2_4/initializer"
  :attrs:
    :var_name: "beta2_power"
    :data_type: :float32
    :shape: []
    :trainable: false
  :inputs: []
- :op: :assign
  :name: "variable_v2_4/initializer"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :var_name: "beta2_power"
  :inputs: ["Const_9"]
- :op: :const
  :name: "hidden/variable_v2/Adam/shape"
  :data_type: :int32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [2]
    :value: [3, 4]
  :inputs: []
- :op: :const
  :name: "hidden/variable_v2/Adam/Const"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.0
  :inputs: []
- :op: :fill
  :name: "hidden/variable_v2/Adam/fill"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs: {}
  :inputs: ["hidden/variable_v2/Adam/shape", "hidden/variable_v2/Adam/Const"]
- :op: :variable_v2
  :name: "hidden/variable_v2/Adam/variable_v2"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :initializer: "hidden/variable_v2/Adam/variable_v2/initializer"
  :attrs:
    :var_name: "hidden/variable_v2/Adam"
    :data_type: :float32
    :shape: [3, 4]
    :trainable: false
  :inputs: []
- :op: :assign
  :name: "hidden/variable_v2/Adam/variable_v2/initializer"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :var_name: "hidden/variable_v2/Adam"
  :inputs: ["hidden/variable_v2/Adam/fill"]
- :op: :const
  :name: "hidden/variable_v2/Adam/shape_1"
  :data_type: :int32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :data_type: :int32
    :shape: [2]
    :value: [3, 4]
  :inputs: []
- :op: :const
  :name: "hidden/variable_v2/Adam/Const_1"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.0
  :inputs: []
- :op: :fill
  :name: "hidden/variable_v2/Adam/fill_1"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs: {}
  :inputs: ["hidden/variable_v2/Adam/shape_1", "hidden/variable_v2/Adam/Const_1"]
- :op: :variable_v2
  :name: "hidden/variable_v2/Adam/variable_v2_1"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :initializer: "hidden/variable_v2/Adam/variable_v2_1/initializer"
  :attrs:
    :var_name: "hidden/variable_v2/Adam_1"
    :data_type: :float32
    :shape: [3, 4]
    :trainable: false
  :inputs: []
- :op: :assign
  :name: "hidden/variable_v2/Adam/variable_v2_1/initializer"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs:
    :var_name: "hidden/variable_v2/Adam_1"
  :inputs: ["hidden/variable_v2/Adam/fill_1"]
- :op: :const
  :name: "Adam/Const"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.1
  :inputs: []
- :op: :const
  :name: "Adam/Const_1"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.9
  :inputs: []
- :op: :const
  :name: "Adam/Const_2"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.999
  :inputs: []
- :op: :const
  :name: "Adam/Const_3"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 1.0e-08
  :inputs: []
- :op: :apply_adam
  :name: "Adam/apply_adam"
  :data_type: :float32
  :device: "/cpu:0"
  :internal: true
  :attrs: {}
  :inputs: ["hidden/variable_v2", "hidden/variable_v2/Adam/variable_v2", "hidden/variable_v2/Adam/variable_v2_1",
    "variable_v2_3", "variable_v2_4", "Adam/Const", "Adam/Const_1", "Adam/Const_2", "Adam/Const_3", "gradients/index"]
- :op: :const
  :name: "Adam/Const_4"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.9
  :inputs: []
- :op: :mul
  :name: "Adam/mul"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["variable_v2_3", "Adam/Const_4"]
- :op: :assign
  :name: "Adam/assign"
  :data_type: :float32
  :internal: true
  :attrs:
    :var_name: "beta1_power"
  :inputs: ["Adam/mul"]
- :op: :const
  :name: "Adam/Const_5"
  :data_type: :float32
  :internal: true
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.999
  :inputs: []
- :op: :mul
  :name: "Adam/mul_1"
  :data_type: :float32
  :internal: true
  :attrs: {}
  :inputs: ["variable_v2_4", "Adam/Const_5"]
- :op: :assign
  :name: "Adam/assign_1"
  :data_type: :float32
  :internal: true
  :attrs:
    :var_name: "beta2_power"
  :inputs: ["Adam/mul_1"]
- :op: :flow_group
  :name: "Adam/flow_group"
  :data_type: null
  :internal: true
  :attrs: {}
  :inputs: ["Adam/apply_adam", "Adam/assign", "Adam/assign_1"]
- :op: :const
  :name: "Const_10"
  :data_type: :int64
  :attrs:
    :data_type: :int64
    :shape: []
    :value: 1
  :inputs: []
- :op: :no_op
  :name: "train/control_inputs"
  :gem_only: true
  :attrs: {}
  :inputs: ["Adam/flow_group"]
- :op: :assign_add
  :name: "train/controlled"
  :data_type: :int64
  :attrs:
    :var_name: "global_step"
  :inputs: ["Const_10"]
- :op: :identity
  :name: "train"
  :gem_only: true
  :attrs: {}
  :inputs: ["train/controlled", "train/control_inputs"]
- :op: :flow_group
  :name: "flow_group"
  :data_type: null
  :attrs: {}
  :inputs: ["hidden/variable_v2/initializer", "variable_v2/initializer", "variable_v2_1/initializer",
    "variable_v2_2/initializer", "variable_v2_3/initializer", "variable_v2_4/initializer", "hidden/variable_v2/Adam/variable_v2/initializer",
    "hidden/variable_v2/Adam/variable_v2_1/initializer"]
