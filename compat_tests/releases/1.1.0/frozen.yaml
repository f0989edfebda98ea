---
- :op: :placeholder
  :name: "x"
  :data_type: :float32
  :attrs:
    :data_type: :float32
    :shape: [null, 3]
  :graph:
    :format_version: 1
    :last_node: "y"
    :seed: 11
    :collections: {}
  :inputs: []
- :op: :const
  :name: "hidden/variable_v2"
  :data_type: :float32
  :device: "/cpu:0"
  :attrs:
    :data_type: :float32
    :shape: [3, 4]
    :value:
    - [-1.2787765, -0.5230755, -0.91517735, -0.15771292]
    - [0.013369389, -0.3731444, 0.36997354, -0.012080565]
    - [0.74430096, 0.37325755, 1.0972689, 0.72950137]
  :inputs: []
- :op: :const
  :name: "variable_v2"
  :data_type: :float32
  :attrs:
    :data_type: :float32
    :shape: []
    :value: 0.5
  :inputs: []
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
