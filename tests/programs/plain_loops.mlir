// Ways to write loops that the PolyBench kernels and the random nests do not have.

func.func @on_tensors(%a: tensor<6x5xi32>, %b: tensor<5x4xi32>) -> tensor<6x4xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %zero = arith.constant 0 : i32
  %empty = tensor.empty() : tensor<6x4xi32>
  %c = affine.for %i = 0 to 6 iter_args(%rows = %empty) -> tensor<6x4xi32> {
    %next = affine.for %j = 0 to 4 iter_args(%row = %rows) -> tensor<6x4xi32> {
      %dot = scf.for %k = %c0 to %c5 step %c1 iter_args(%sum = %zero) -> i32 {
        %p = tensor.extract %a[%i, %k] : tensor<6x5xi32>
        %q = tensor.extract %b[%k, %j] : tensor<5x4xi32>
        %m = arith.muli %p, %q : i32
        %s = arith.addi %sum, %m : i32
        scf.yield %s : i32
      }
      %new = tensor.insert %dot into %row[%i, %j] : tensor<6x4xi32>
      affine.yield %new : tensor<6x4xi32>
    }
    affine.yield %next : tensor<6x4xi32>
  }
  return %c : tensor<6x4xi32>
}

func.func @greatest(%a: memref<9x8xi32>) -> i32 {
  %least = arith.constant -2147483648 : i32
  %all = affine.for %i = 0 to 9 iter_args(%outer = %least) -> i32 {
    %row = affine.for %j = 0 to 8 iter_args(%best = %outer) -> i32 {
      %v = affine.load %a[%i, %j] : memref<9x8xi32>
      %is_greater = arith.cmpi sgt, %v, %best : i32
      %next = arith.select %is_greater, %v, %best : i32
      affine.yield %next : i32
    }
    affine.yield %row : i32
  }
  return %all : i32
}

// Each row follows from the one above. The indices are computed in C's `int`.
func.func @pascal(%a: memref<5x12xi32>) {
  %c1 = arith.constant 1 : i32
  %c5 = arith.constant 5 : i32
  %c12 = arith.constant 12 : i32
  scf.for %t = %c1 to %c5 step %c1 : i32 {
    scf.for %i = %c1 to %c12 step %c1 : i32 {
      %t1 = arith.subi %t, %c1 : i32
      %i1 = arith.subi %i, %c1 : i32
      %row = arith.index_cast %t : i32 to index
      %above = arith.index_cast %t1 : i32 to index
      %column = arith.index_cast %i : i32 to index
      %left = arith.index_cast %i1 : i32 to index
      %p = memref.load %a[%above, %left] : memref<5x12xi32>
      %q = memref.load %a[%above, %column] : memref<5x12xi32>
      %s = arith.addi %p, %q : i32
      memref.store %s, %a[%row, %column] : memref<5x12xi32>
    }
  }
  return
}

func.func @histogram(%keys: memref<50xi8>, %bins: memref<256xi32>) {
  %one = arith.constant 1 : i32
  affine.for %i = 0 to 50 {
    %key = affine.load %keys[%i] : memref<50xi8>
    %bin = arith.index_castui %key : i8 to index
    %old = memref.load %bins[%bin] : memref<256xi32>
    %new = arith.addi %old, %one : i32
    memref.store %new, %bins[%bin] : memref<256xi32>
  }
  return
}

func.func @tiled_view(%a: memref<4x24xi32>, %y: memref<24xi32>) {
  %row = memref.subview %a[2, 0] [1, 24] [1, 1] : memref<4x24xi32> to memref<24xi32, strided<[1], offset: 48>>
  affine.for %t = 0 to 24 step 8 {
    affine.for %i = affine_map<(d0) -> (d0)>(%t) to affine_map<(d0) -> (d0 + 8)>(%t) {
      %v = affine.load %row[23 - %i] : memref<24xi32, strided<[1], offset: 48>>
      %w = arith.muli %v, %v : i32
      affine.store %w, %y[%i] : memref<24xi32>
    }
  }
  return
}

// The odd values move to the front of the same array, from the place %first on.
func.func private @keep_odd(%x: memref<301xi32>, %first: index) -> index {
  %c1 = arith.constant 1 : index
  %end = affine.for %i = 0 to 299 iter_args(%n = %first) -> index {
    %v = affine.load %x[%i] : memref<301xi32>
    %is_odd = arith.trunci %v : i32 to i1
    %next = scf.if %is_odd -> index {
      memref.store %v, %x[%n] : memref<301xi32>
      %more = arith.addi %n, %c1 : index
      scf.yield %more : index
    } else {
      scf.yield %n : index
    }
    affine.yield %next : index
  }
  return %end : index
}

func.func @filter_in_place(%x: memref<301xi32>) -> index {
  %c0 = arith.constant 0 : index
  %end = func.call @keep_odd(%x, %c0) : (memref<301xi32>, index) -> index
  return %end : index
}

// Here the stores may overtake the loads.
func.func @filter_ahead(%x: memref<301xi32>) -> index {
  %c1 = arith.constant 1 : index
  %end = func.call @keep_odd(%x, %c1) : (memref<301xi32>, index) -> index
  return %end : index
}

func.func @beside_linalg(%a: memref<8x6xi32>, %x: memref<6xi32>, %y: memref<8xi32>) {
  affine.for %k = 0 to 6 {
    %v = affine.load %x[%k] : memref<6xi32>
    %w = arith.addi %v, %v : i32
    affine.store %w, %x[%k] : memref<6xi32>
  }
  linalg.matvec ins(%a, %x : memref<8x6xi32>, memref<6xi32>) outs(%y : memref<8xi32>)
  return
}

// The last store needs the value from before the inner loop, so no cut may part it from its load.
func.func @old_value(%a: memref<8x6xi32>, %x: memref<8xi32>, %y: memref<8xi32>) {
  affine.for %i = 0 to 8 {
    %old = affine.load %x[%i] : memref<8xi32>
    affine.for %j = 0 to 6 {
      %v = affine.load %a[%i, %j] : memref<8x6xi32>
      %t = affine.load %x[%i] : memref<8xi32>
      %s = arith.subi %t, %v : i32
      affine.store %s, %x[%i] : memref<8xi32>
    }
    affine.store %old, %y[%i] : memref<8xi32>
  }
  return
}

func.func @count_in_memory(%x: memref<299xi32>, %y: memref<299xi32>) -> i32 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %count = memref.alloca() : memref<i32>
  affine.store %zero, %count[] : memref<i32>
  affine.for %i = 0 to 299 {
    %v = affine.load %x[%i] : memref<299xi32>
    %keep = arith.cmpi sgt, %v, %zero : i32
    scf.if %keep {
      %n = affine.load %count[] : memref<i32>
      %at = arith.index_cast %n : i32 to index
      memref.store %v, %y[%at] : memref<299xi32>
      %again = affine.load %count[] : memref<i32>
      %next = arith.addi %again, %one : i32
      affine.store %next, %count[] : memref<i32>
    }
  }
  %total = affine.load %count[] : memref<i32>
  return %total : i32
}

func.func @temporary_in_triangle(%a: memref<6x5xi32>, %c: memref<6x6xi32>) {
  %zero = arith.constant 0 : i32
  %t = memref.alloca() : memref<i32>
  affine.for %i = 0 to 6 {
    affine.for %j = 0 to affine_map<(d0) -> (d0)>(%i) {
      affine.store %zero, %t[] : memref<i32>
      affine.for %k = 0 to 5 {
        %p = affine.load %a[%i, %k] : memref<6x5xi32>
        %q = affine.load %a[%j, %k] : memref<6x5xi32>
        %m = arith.muli %p, %q : i32
        %old = affine.load %t[] : memref<i32>
        %sum = arith.addi %old, %m : i32
        affine.store %sum, %t[] : memref<i32>
      }
      %dot = affine.load %t[] : memref<i32>
      affine.store %dot, %c[%i, %j] : memref<6x6xi32>
    }
  }
  return
}

func.func @sums_around_an_update(%x: memref<61xi32>, %y: memref<61xi32>, %s: memref<i32>,
    %t: memref<i32>, %u: memref<i32>) {
  affine.for %i = 0 to 61 {
    %v = affine.load %x[%i] : memref<61xi32>
    %old = affine.load %s[] : memref<i32>
    %new = arith.addi %old, %v : i32
    affine.store %new, %s[] : memref<i32>
  }
  %seven = arith.constant 7 : i32
  affine.store %seven, %x[0] : memref<61xi32>
  %first = affine.load %x[0] : memref<61xi32>
  affine.store %first, %y[0] : memref<61xi32>
  affine.for %i = 0 to 61 {
    %v = affine.load %y[%i] : memref<61xi32>
    %old = affine.load %t[] : memref<i32>
    %new = arith.addi %old, %v : i32
    affine.store %new, %t[] : memref<i32>
  }
  affine.for %i = 0 to 61 {
    %v = affine.load %x[%i] : memref<61xi32>
    %old = affine.load %u[] : memref<i32>
    %new = arith.addi %old, %v : i32
    affine.store %new, %u[] : memref<i32>
  }
  return
}
