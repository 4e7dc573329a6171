// Each way to write constant data.
func.func @main(%x: tensor<10x12xf32>) -> (tensor<10xf32>, tensor<3xf32>, tensor<2x2xi32>, tensor<3x4xi32>) {
  %hex = arith.constant dense<"0x060200FBFCF7F8F7FA0502070001080402000107FB0503F7FE0600F7040406FAF806F700F8FCFFFEFEF7F7F9F7030002FB0204FDFF080508FD030802060303FE06F901030600FDFCFEFF0307F80700FD0301FBFC030100FD04FEFC07FBFB0302F7F8FD05FE05FCFB0506F8F803FD01F906FF070503FB04F7"> : tensor<10x12xi8>
  %blob = arith.constant dense_resource<weights> : tensor<10x12xi8>
  %mask = arith.constant dense<[[true, true, true, false, true, false, true, false, true, true, false, false],
    [true, false, true, true, false, false, false, true, false, true, false, false],
    [true, false, false, false, true, false, false, false, true, false, false, false],
    [true, false, false, false, true, true, false, false, true, false, true, false],
    [true, false, false, true, false, true, false, false, false, true, false, true],
    [true, true, false, false, true, true, false, true, true, true, false, false],
    [false, false, true, true, false, false, false, true, false, false, false, true],
    [true, false, true, false, true, false, true, true, true, false, true, false],
    [false, true, false, true, true, true, true, false, false, true, true, false],
    [false, false, true, false, true, true, false, false, false, false, false, false]]> : tensor<10x12xi1>
  %lowest = arith.constant dense<0xFF800000> : tensor<10xf32>
  %bits = arith.constant dense<[0x3F800000, 2.5, 0x7F800000]> : tensor<3xf32>
  %picked = arith.select %mask, %hex, %blob : tensor<10x12xi1>, tensor<10x12xi8>
  %wide = arith.sitofp %picked : tensor<10x12xi8> to tensor<10x12xf32>
  %sum = arith.addf %wide, %x fastmath<fast> : tensor<10x12xf32>
  %top = linalg.reduce { arith.maximumf } ins(%sum : tensor<10x12xf32>) outs(%lowest : tensor<10xf32>) dimensions = [1]
  %half = arith.constant 0x3F000000 : f32
  %halves = tensor.splat %half : tensor<3xf32>
  %scaled = arith.mulf %bits, %halves : tensor<3xf32>
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %first = tensor.extract %picked[%c1, %c1] : tensor<10x12xi8>
  %n = arith.extsi %first : i8 to i32
  %square = tensor.from_elements %one, %n, %n, %n : tensor<2x2xi32>
  %table = tensor.generate {
  ^bb0(%i: index, %j: index):
    %d = arith.subi %i, %j : index
    %v = arith.index_cast %d : index to i32
    tensor.yield %v : i32
  } : tensor<3x4xi32>
  return %top, %scaled, %square, %table : tensor<10xf32>, tensor<3xf32>, tensor<2x2xi32>, tensor<3x4xi32>
}
{-#
  dialect_resources: {
    builtin: {
      weights: "0x0100000009F703EB12FD150F09F10CE5E5E8F70FFA0FF4F10F12E8E8090300F70CFAF415F1F10906FAFD0915E81500F70903F1F4120909FA12EB03091200F7F4F1060CF7FD180F18F7091806E8F4FDFAFAE5E5EBE5090006FA1200E50C0C12EEE812E5000003180C06000315F10F09E5120600F1F4E5E8E5EE0F0615"
    }
  }
#-}
