//! The cheapest largest flow through a network, as an oracle for the planner.

#[derive(Default)]
pub struct Network {
    nodes: usize,
    /// Each is followed or preceded by its reverse, whose index differs in the lowest bit.
    edges: Vec<Edge>,
}

struct Edge {
    from: usize,
    to: usize,
    room: usize,
    cost: i64,
}

impl Network {
    pub fn node(&mut self) -> usize {
        self.nodes += 1;
        self.nodes - 1
    }

    pub fn connect(&mut self, from: usize, to: usize, room: usize, cost: i64) {
        self.edges.push(Edge { from, to, room, cost });
        self.edges.push(Edge { from: to, to: from, room: 0, cost: -cost });
    }

    pub fn least_cost(mut self, source: usize, sink: usize) -> i64 {
        let mut total = 0;
        while let Some(path) = self.cheapest_path(source, sink) {
            for index in path {
                total += self.edges[index].cost;
                self.edges[index].room -= 1;
                self.edges[index ^ 1].room += 1;
            }
        }
        total
    }

    fn cheapest_path(&self, source: usize, sink: usize) -> Option<Vec<usize>> {
        let (mut costs, mut via) = (vec![i64::MAX; self.nodes], vec![None; self.nodes]);
        costs[source] = 0;
        let mut improved = true;
        while std::mem::take(&mut improved) {
            for (index, &Edge { from, to, room, cost }) in self.edges.iter().enumerate() {
                if room > 0 && costs[from] < i64::MAX && costs[from] + cost < costs[to] {
                    (costs[to], via[to], improved) = (costs[from] + cost, Some(index), true);
                }
            }
        }
        Some(std::iter::successors(Some(via[sink]?), |&it| via[self.edges[it].from]).collect())
    }
}
