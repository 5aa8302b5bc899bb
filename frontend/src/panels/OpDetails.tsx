import { OPS_PER_PAGE } from "../data/documents";
import { commonScope } from "../data/wording";
import { revealOp } from "../state/actions";
import { diagram, subjects } from "../state/drawn";
import { attributesOf } from "../state/library";
import { Fact, Few, LinkRow, Section } from "./parts";

export function OpDetails({ op, side }: { op: number; side: number }) {
  const page = attributesOf(subjects.value[side], Math.floor(op / OPS_PER_PAGE));
  const details = page.need()?.ops[op % OPS_PER_PAGE];
  const ops = diagram.value?.ops?.[side];
  if (!ops) return null;
  const links = (title: string, others: number[], ports: number[] = []) =>
    others.length > 0 && (
      <Section title={title}>
        <Few of={others}>
          {(other, index) => (
            <LinkRow
              key={index}
              name={`${nameFrom(ops.name(op), ops.name(other))}${ports[index] ? `:${ports[index]}` : ""}`}
              title={`${ops.name(other)} · ${ops.type(other)}`}
              note={ports[index] ? "" : ops.shape(other)}
              onClick={() => revealOp(other, side)}
            />
          )}
        </Few>
      </Section>
    );
  return (
    <>
      <Section title="Op">
        <Fact name="type">{ops.type(op)}</Fact>
        <Fact name="variable">{ops.variable(op)}</Fact>
        <Fact name="shape">{ops.shape(op)}</Fact>
        <Fact name="dtype">{details?.dtype}</Fact>
        <Fact name="role">{details?.role}</Fact>
        <Fact name="device">{ops.device(op)}</Fact>
      </Section>
      {page.error.value && <p class="note warning">{page.error.value}</p>}
      {details && details.attributes.length > 0 && (
        <Section title="Attributes">
          <Few of={details.attributes.toSorted(internalLast)} first={30}>
            {([name, value]) => (
              <Fact key={name} name={name}>
                {value || '""'}
              </Fact>
            )}
          </Few>
        </Section>
      )}
      {links("Inputs", ops.document.inputs[op], details?.ports)}
      {links("Runs after", details?.controls ?? [])}
      {links("Outputs", ops.consumers(op))}
    </>
  );
}

/** TensorFlow's own notes, such as `_output_shapes`, go after what the author set. */
const internalLast = ([a]: string[], [b]: string[]) =>
  Number(a.startsWith("_")) - Number(b.startsWith("_"));

/** A neighbour's name without the scopes that it shares with the op. */
function nameFrom(op: string, neighbour: string): string {
  return neighbour.slice(commonScope([op, neighbour]).length);
}
