//! Record buffers filled by hand, by the layout that the table publishes.

use std::panic::catch_unwind;

use shadecheck_instrument::{Check, Detail, Error, Launch, Record, SiteTable};

use crate::support::{Random, STORE};

/// The record buffer of a module with one site, in a dispatch of 8 by 4 invocations a layer.
#[derive(Clone)]
struct Buffer {
    table: SiteTable,
    before: shadecheck_instrument::RecordBuffer,
    after: Vec<u32>,
}

fn position(names: &[&str], name: &str) -> usize {
    names.iter().position(|known| *known == name).unwrap_or_else(|| panic!("{name} is not among {names:?}"))
}

impl Buffer {
    fn new() -> Self {
        let table = STORE.checked().table;
        let buffer = shadecheck_instrument::Descriptor::Buffer { identity: 0, offset: 0, bytes: 44 };
        let before = table.prepare(Launch::new([8, 4, 4], &|_| vec![buffer]));
        Self { table, after: before.words.clone(), before }
    }

    fn header(&mut self, name: &str) -> &mut u32 {
        &mut self.after[position(self.table.layout().header, name)]
    }

    fn counter(&mut self, name: &str) -> &mut u32 {
        &mut self.after[self.table.sites[0].word as usize + position(self.table.layout().site, name)]
    }

    /// Does what the shader does for a fault of the invocation with this linear index.
    fn fault(&mut self, linear: u32, index: i64, is_signed: bool) {
        *self.counter("count-low") += 1;
        *self.counter("best-rank") = (!linear).max(*self.counter("best-rank"));
        let layout = self.table.layout();
        for &name in layout.entry.iter().chain(layout.details[&Check::OutOfBounds]) {
            let cursor = *self.header("cursor") as usize;
            self.after[cursor] = match name {
                "site-word" => self.table.sites[0].word,
                "rank" => !linear,
                "index-low" => index as u32,
                "index-high" => (index >> 32) as u32,
                "index-is-signed" => is_signed.into(),
                "length" => 10,
                _ => 0,
            };
            *self.header("cursor") += 1;
        }
    }

    fn decode(&self) -> Result<Vec<Record>, Error> {
        self.table.decode(&self.before, &self.after)
    }

    #[track_caller]
    fn record(&self) -> Record {
        let [record] = self.decode().unwrap().try_into().unwrap();
        record
    }
}

#[test]
fn a_fresh_buffer_holds_the_arrays_length_and_no_record() {
    let buffer = Buffer::new();
    assert_eq!(buffer.before.words[buffer.table.inputs[0].0 as usize], 10);
    assert_eq!(buffer.decode().unwrap(), []);
}

#[test]
fn a_count_includes_its_carry() {
    let mut buffer = Buffer::new();
    buffer.fault(0, 10, false);
    for (low, high, count) in [(u32::MAX, 0, (1 << 32) - 1), (0, 1, 1 << 32), (5, 3, (3 << 32) + 5)] {
        *buffer.counter("count-low") = low;
        *buffer.counter("count-high") = high;
        assert_eq!(buffer.record().count, count);
    }
}

#[test]
fn the_witness_is_the_lowest_invocations_and_keeps_its_sign() {
    for (is_signed, index) in [(true, -2), (false, i128::from(u64::MAX) - 1)] {
        let mut buffer = Buffer::new();
        buffer.fault(90, 11, false);
        buffer.fault(3 + 8 * (1 + 4 * 2), -2, is_signed);
        buffer.fault(80, 12, false);
        let record = buffer.record();
        assert_eq!((record.count, record.invocation), (3, [3, 1, 2]));
        assert_eq!(record.witness.unwrap().detail, Detail::Index { index, length: 10 });
    }
}

#[test]
fn a_witness_lost_to_overflow_is_absent_and_not_another_invocations() {
    let mut buffer = Buffer::new();
    buffer.fault(9, 11, false);
    *buffer.counter("best-rank") = !1;
    *buffer.header("cursor") = *buffer.header("stream-end") + 100;
    assert_eq!(buffer.record().witness, None);
}

#[test]
fn a_damaged_buffer_is_an_error() {
    let mut good = Buffer::new();
    let entry = *good.header("cursor") as usize;
    good.fault(1, 10, false);
    let assert_is_refused = |name: &str, damage: &dyn Fn(&mut Buffer)| {
        let mut buffer = good.clone();
        damage(&mut buffer);
        assert!(matches!(buffer.decode(), Err(Error::DamagedRecords(_))), "{name}: {:?}", buffer.decode());
    };
    assert_is_refused("empty", &|buffer| buffer.after.clear());
    assert_is_refused("short", &|buffer| _ = buffer.after.pop());
    assert_is_refused("the stream's end", &|buffer| *buffer.header("stream-end") = 0);
    assert_is_refused("an input", &|buffer| buffer.after[buffer.table.inputs[0].0 as usize] += 1);
    assert_is_refused("the cursor", &|buffer| *buffer.header("cursor") = 0);
    assert_is_refused("half an entry", &|buffer| *buffer.header("cursor") -= 1);
    assert_is_refused("an unknown site", &|buffer| buffer.after[entry] = 999);
}

#[test]
fn no_damage_causes_a_panic() {
    let mut good = Buffer::new();
    (0..3).for_each(|linear| good.fault(linear, 10, false));
    let used = *good.header("cursor") as usize;
    let panics = |&seed: &u64| {
        let (mut random, mut buffer) = (Random(seed), good.clone());
        (0..=seed % 4).for_each(|_| random.damage(&mut buffer.after[..used]));
        catch_unwind(|| buffer.decode().is_ok()).is_err()
    };
    assert_eq!((0..5000).find(panics), None);
}
