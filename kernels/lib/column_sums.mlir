// Sums over all rows, in a fixed order. Each walk of lib/row_walks.mlir leaves a partial sum for
// each column, and a second kernel adds those up.
cute.import "row_buffers.mlir"

// For all threads, after a walk: writes the block's columns of the vector `partial`. A thread has
// `sums` for its first chunks, and `end_sums`. Those of several teams meet in the memory of the
// rows' first buffer `x`, and those of skewed rows pass through it, so that a warp writes
// neighbours.
cute.func @write_partial(%at, %x, %sums, %end_sums, %partial) {
  %tiling = cute.let(%at[tiling])
  %fits = cute.and(%tiling[holds_all], le(%tiling[chunks], size<[2]>(%sums)))
  cute.if or(gt(%tiling[teams], 1), and(%tiling[skewed], %fits)) {
    %length = cute.min(%tiling[part], %tiling[body])
    %ends = cute.where(%tiling[skewed], 2 * %tiling[width], 0)
    %all = cute.make_tensor(recast(%x[start], f32), (%length + %ends, %tiling[teams]))
    %own = cute.let(%all[_, thread_idx(1)])
    cute.cp_async_wait(0)
    cute.sync_threads
    cute.static_for %chunk = 0 to size<[2]>(%sums) {
      cute.call @write_piece(update_struct(%at, in_step = true, head = -%at[start]), %own, %chunk,
                             %sums[_, _, %chunk])
    }
    cute.static_for %i = 0 to where(%tiling[skewed], size(%end_sums), 0) {
      %end = cute.let(thread_idx() + %i * %tiling[threads])
      cute.if lt(%end, %ends) {
        cute.store(%own, %length + %end, %end_sums[%i])
      }
    }
    cute.sync_threads
    cute.call @add_teams(%at, %x[tensor], %all, %length, %partial)
  } else {
    cute.call @write_piece(%at, %partial, "ends", %end_sums)
    cute.static_for %chunk = 0 to size<[2]>(%sums) {
      cute.call @write_piece(%at, %partial, %chunk, %sums[_, _, %chunk])
    }
  }
}

// `partials` is f32 (2, at least `count`, columns). The totals of its halves are rounded into the
// vectors `first` and `second`, of which one may be `none`.
cute.func @launch_add_partials(%partials, %count, %first, %second) {
  %ways = cute.call @narrow(min(32, ceil_div(max(%count, 1), 8)))
  %side = cute.let(256 / %ways / 8 * 8)
  %width = cute.where(@is_known(@has_row_vectors(%partials)), 4, 1)
  %halves = cute.where(or(is_none(%first), is_none(%second)), 1, 2)
  // Without a number of registers, ptxas saves some by leaving fewer loads in flight.
  cute.launch @add_partials_kernel(%partials, @narrow(%count), %first, %second, %width)
      grid(ceil_div(size<[2]>(%partials), 4 * %side), %halves) block(%side, %ways) registers(64)
}

// A thread takes four columns, in vectors of `width`, and shares them with the others along y.
cute.kernel @add_partials_kernel(%partials, %count, %first, %second, %width) {
  cute.grid_release
  cute.grid_wait
  %half = cute.where(is_none(%first), 1, block_idx(1))
  %ways = cute.block_dim(1)
  %start = cute.let(block_idx() * 4 * block_dim())
  %columns = cute.min(4 * block_dim(), @narrow(size<[2]>(%partials)) - %start)
  %mine = cute.make_tensor(thread_idx() * %width, (%width, 4 / %width):(1, block_dim()))
  %own = cute.broadcast(convert(0, f32), get_shape(%mine))
  cute.for %next = thread_idx(1) to %count step 8 * %ways {
    %values = cute.broadcast(convert(0, f32), append(get_shape(%mine), 8))
    cute.static_for %i = 0 to 8 {
      %which = cute.let(%next + %i * %ways)
      cute.copy(@select(domain_offset(%partials[%half, %which, _], %start), %mine),
                %values[_, _, %i]) if in_bounds(%mine[0, _], where(lt(%which, %count), %columns, 0))
    }
    cute.static_for %i = 0 to 8 {
      cute.copy(%own + %values[_, _, %i], %own)
    }
  }
  %shares = cute.make_tensor(alloc_smem_array(f32, 1024, align = 16), (4 * block_dim(), %ways))
  cute.copy(%own, @select(%shares[_, thread_idx(1)], %mine))
  cute.sync_threads
  cute.for %column = thread_idx(1) * block_dim() + thread_idx() to %columns
      step block_dim() * %ways {
    %total = cute.for %way = 0 to %ways carry(%sum = convert(0, f32)) {
      cute.yield %sum + %shares[%column, %way]
    }
    cute.call @store_if(eq(%half, 0), %first, %start + %column, %total)
    cute.call @store_if(eq(%half, 1), %second, %start + %column, %total)
  }
}

// Each team has a column of `all`, with `length` sums of the body and then those of the ends.
cute.func private @add_teams(%at, %x, %all, %length, %partial) {
  %tiling = cute.let(%at[tiling])
  %threads = cute.let(%tiling[threads] * %tiling[teams])
  %at_once = cute.where(is_static(%tiling[teams]), ceil_div(8, %tiling[teams]), 1)
  %first, %after = cute.call @block_columns(%at)
  cute.for %from = %first + thread_idx(1) * %tiling[threads] + thread_idx() to %after
      step %at_once * %threads {
    %columns = cute.make_tensor(%from, %at_once:%threads)
    %totals = cute.broadcast(convert(0, f32), %at_once)
    cute.for %team = 0 to %tiling[teams] {
      %row = cute.let(%at[row] + convert(%team - thread_idx(1), i64))
      %head = cute.where(eq(%tiling[teams], 1), %at[head], @count_head(%tiling, %x, %row))
      cute.static_for %i = 0 to %at_once {
        %column = cute.min(%columns[%i], %after - 1)
        %end = cute.where(lt(%column, %head), %column, %column - %tiling[body])
        %is_end = cute.and(%tiling[skewed], not(in_bounds(%column - %head, %tiling[body])))
        %place = cute.where(%is_end, %length + %end, %column - %head - %at[start])
        cute.store(%totals, %i, %totals[%i] + %all[%place, %team])
      }
    }
    // With a predicate on every store, LLVM would move each load behind the store before.
    %to = cute.call @select(%partial, %columns)
    cute.if lt(%columns[%at_once - 1], %after) {
      cute.copy(%totals, %to)
    } else {
      cute.copy(%totals, %to) if in_bounds(%columns, %after)
    }
  } {no_unroll}
}

cute.func private @select(%vector, %columns) {
  cute.return composition(domain_offset(%vector, %columns[0]), get_layout(%columns))
}

cute.func private @store_if(%condition, %vector, %column, %value) {
  cute.if where(is_none(%vector), false, %condition) {
    cute.store(%vector, %column, convert(%value, element_type(%vector)))
  }
}
