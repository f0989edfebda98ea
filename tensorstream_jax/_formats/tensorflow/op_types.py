"""TensorFlow's op types: the one table that reading, writing and eager contexts go by.

A row lists types, then their inputs and attrs, as `signature.py` explains. `Sum=sum` is a type
that is simply one of our ops. The others are built in `from_tf`.
"""

from __future__ import annotations

from tensorstream_jax._formats.tensorflow.signature import Signature

_SLICE_MASKS = "begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask"
_WINDOWS = "ksize!, strides!, padding!"
_TABLE = f"""
Abs=abs Neg=negate Sign=sign Square=square Sqrt=sqrt Rsqrt=rsqrt Reciprocal=reciprocal Inv (T)
Exp=exp Log=log Log1p=log1p Floor=floor Ceil=ceil Round=round IsNan=is_nan IsFinite=is_finite (T)
Sin=sin Cos=cos Tan=tan Asin=asin Acos=acos Atan=atan Tanh=tanh Sigmoid=sigmoid Erf=erf Erfc (T)
AddV2=add Sub=sub Mul=mul FloorDiv=floor_div FloorMod=mod Pow=pow Maximum=max Minimum=min (T, T)
SquaredDifference=squared_difference Add Div RealDiv Mod TruncateMod DivNoNan MulNoNan (T, T)
Equal=equal NotEqual=not_equal Less=less LessEqual=less_equal (T, T)
Greater=greater GreaterEqual=greater_equal (T, T)
LogicalAnd=logical_and LogicalOr=logical_or (boolean, boolean)
LogicalNot=logical_not (boolean)
AddN=add_n (T*)
Cast=cast (SrcT; DstT=data_type!)
Sum=sum Prod=prod Mean=mean Max=reduce_max Min=reduce_min (T, Tidx; keep_dims=keepdims)
Any=reduce_any All=reduce_all (boolean, Tidx; keep_dims=keepdims)
ArgMax ArgMin (T, Tidx; output_type)
Cumprod Cumsum (T, Tidx; exclusive, reverse)
TopKV2=top_k (T, Tk; sorted)
InTopKV2=in_top_k (float32, T, T)
MatMul (T, T; transpose_a, transpose_b)
BatchMatMul BatchMatMulV2 (T, T; adj_x, adj_y)
BatchMatMulV3 (Ta, Tb; adj_x, adj_y)
Einsum=einsum (T*; equation!)

ZerosLike=zeros_like OnesLike=ones_like Rank=rank (T)
Where=coordinates InvertPermutation=invert_permutation (T)
Shape=shape Size=size (T; out_type)
ShapeN=shape_n (T*; out_type)
Fill=fill (index_type, T)
Range (Tidx, Tidx, Tidx)
LinSpace=linspace (T, T, Tidx)
OneHot=one_hot (TI, int32, T, T; axis)
Reshape=reshape (T, Tshape)
ExpandDims=expand_dims (T, Tdim)
Squeeze=squeeze (T; squeeze_dims=axis)
Transpose (T, Tperm)
Tile=tile (T, Tmultiples)
ReverseV2=reverse BroadcastTo=broadcast_to (T, Tidx)
Pad (T, Tpaddings)
PadV2 (T, Tpaddings, T)
MirrorPad (T, Tpaddings; mode!)
Pack=stack (T*; axis)
Unpack=unstack (T; num, axis)
Concat (int32, T*)
ConcatV2 (T*, Tidx)
Split (int32, T; num_split!)
SplitV (T, Tlen, int32; num_split)
Slice (T, Index, Index)
StridedSlice (T, Index, Index, Index; {_SLICE_MASKS})
GatherNd=gather_nd Gather (Tparams, Tindices)
GatherV2 (Tparams, Tindices, Taxis)
Select=where SelectV2 (boolean, T, T)
ScatterNd (Tindices, T, Tindices)
UnsortedSegmentSum=unsorted_segment_sum (T, Tindices, Tnumsegments)
DynamicPartition=dynamic_partition (T, int32; num_partitions!)
DynamicStitch ParallelDynamicStitch (int32*, T*)
ListDiff=setdiff1d (T, T; out_idx=index_dtype)
Unique=unique (T; out_idx)

Relu6=relu6 Elu=elu Softplus=softplus Relu Softmax LogSoftmax L2Loss (T)
LeakyRelu (T; alpha)
BiasAdd=bias_add (T, T; data_format)
Conv2D=conv2d (T, T; strides!, padding!)
DepthwiseConv2dNative=depthwise_conv2d (T, T; strides!, padding!, dilations)
MaxPool=max_pool AvgPool=avg_pool (T; {_WINDOWS})
FusedBatchNorm (T, T, T, T, T; epsilon, is_training)
FusedBatchNormV3 (T, U, U, U, U; epsilon, is_training)
SoftmaxCrossEntropyWithLogits=softmax_cross_entropy_with_logits_v2 (T, T)
SparseSoftmaxCrossEntropyWithLogits=sparse_softmax_cross_entropy_with_logits (T, Tlabels)

BroadcastGradientArgs=unit_axes TanhGrad SigmoidGrad SqrtGrad RsqrtGrad ReciprocalGrad (T, T)
InvGrad ReluGrad Relu6Grad EluGrad SoftplusGrad (T, T)
LeakyReluGrad (T, T; alpha)
BiasAddGrad (T; data_format)
ConcatOffset (int32, shape_type*)
StridedSliceGrad (Index, Index, Index, Index, T; {_SLICE_MASKS})
Conv2DBackpropInput DepthwiseConv2dNativeBackpropInput (int32, T, T; strides!, padding!)
Conv2DBackpropFilter DepthwiseConv2dNativeBackpropFilter (T, int32, T; strides!, padding!)
MaxPoolGrad (T, T, T; {_WINDOWS})
AvgPoolGrad (int32, T; {_WINDOWS})

Const (; value!, dtype)
Placeholder PlaceholderV2 (; dtype!, shape)
PlaceholderWithDefault (dtype; shape)
RandomUniform RandomStandardNormal TruncatedNormal (T; dtype!, seed, seed2)
RandomUniformInt (T, Tout, Tout; seed, seed2)
Multinomial (T, int32; output_dtype, seed, seed2)
RandomShuffle (T; seed, seed2)
NoOp=no_op ()
Identity=identity StopGradient=stop_gradient (T)
IdentityN (T...)
CheckNumerics=check_numerics Snapshot PreventGradient (T; message)
EnsureShape (T; shape!)
Assert (boolean, T...)
Print (T, U...; message)
Switch (T, boolean)
Merge (T*)

VariableV2 (; dtype!, shape!)
ReadVariableOp (resource)
VariableShape (resource; out_type)
ResourceGather (resource, Tindices)
Assign=assign AssignAdd=assign_add AssignSub=assign_sub (T, T)
AssignVariableOp AssignAddVariableOp AssignSubVariableOp (resource, dtype)
ScatterUpdate=scatter_update ScatterAdd=scatter_add ScatterSub (T, Tindices, T)
ResourceScatterSub (resource, Tindices, dtype)
ApplyGradientDescent=apply_gradient_descent (T, T, T)
ApplyAdagrad=apply_adagrad (T, T, T, T)
ApplyMomentum=apply_momentum (T, T, T, T, T; use_nesterov)
ApplyAdadelta=apply_adadelta (T, T, T, T, T, T, T)
ApplyRMSProp=apply_rms_prop (T, T, T, T, T, T, T, T)
ApplyCenteredRMSProp=apply_centered_rms_prop (T, T, T, T, T, T, T, T, T)
ApplyAdam=apply_adam (T, T, T, T, T, T, T, T, T, T)
"""

TYPES = {found.name: found for row in _TABLE.splitlines() for found in Signature.parse(row)}
BY_OP = {found.op: found for found in TYPES.values() if found.op}


def tensorflow_type(op: str) -> str | None:
    return BY_OP[op].name if op in BY_OP else None
