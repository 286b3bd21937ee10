/** One question, in the field's words. */

import { Chips, Input, JsonField, type Option, Select } from "../controls";
import {
  attributeLabel,
  capital,
  categoryLabel,
  everyone,
  groupLabel,
  levelWord,
  type Table,
} from "../labels";
import { Button } from "../parts";
import { pretty } from "../snippets";
import { number } from "../words";
import { AGES, ANY, baseOf, ordered, type People, PLAN, queryOf, type Question, sentence } from "./questions";
import { RateFields } from "./RateFields";

interface Props {
  index: number;
  question: Question;
  onChange: (question: Question) => void;
  onRemove?: () => void;
  table: Table;
  hasPlan: boolean;
}

/** Columns of the geography list that describe a geography, and do not put it in an area. */
const NOT_AREAS = /^(name|geoid|population|aland|awater|intptl\w+)$|_(name|total|population|units)$/;

export function QuestionEditor(props: Props) {
  const { index, question, onChange, onRemove, table } = props;
  const asJson = () => pretty({ name: question.name.trim() || undefined, ...queryOf(question, table) });
  return (
    <div class="entry" role="group" aria-label={`Question ${index + 1}`}>
      {question.json === undefined ? (
        <Fields {...props} />
      ) : (
        <JsonField
          label="The query, as JSON"
          field={`queries[${index}].json`}
          hint={
            <>
              Any query of the <a href="docs">API</a>, such as a ratio, a weighted sum or a standardised rate.
            </>
          }
          value={question.json}
          onChange={(json) => onChange({ ...question, json })}
        />
      )}
      {question.json !== undefined && (
        <div class="fields">
          <Threshold {...props} share={/"share_of"\s*:\s*\{/.test(question.json)} />
        </div>
      )}
      <div class="row links">
        {question.json !== undefined ? (
          <Button kind="plain" onClick={() => onChange({ ...question, json: undefined })}>
            Discard the JSON, and use the form
          </Button>
        ) : (
          question.place !== PLAN && (
            <Button kind="plain" onClick={() => onChange({ ...question, json: asJson() })}>
              Write it as JSON
            </Button>
          )
        )}
        {onRemove && (
          <Button kind="plain" onClick={onRemove}>
            Remove this question
          </Button>
        )}
      </div>
    </div>
  );
}

function Fields({ index, question, onChange, table, hasPlan }: Props) {
  const set = (change: Partial<Question>) => onChange({ ...question, ...change });
  const at = (field: string) => `queries[${index}].${field}`;
  const [base, share] = [baseOf(question, table), question.estimate === "share"];
  const places: Option[] = [
    ["level:root", "the whole table"],
    ...table.levels.map(({ name, nodes }): Option => [
      `level:${name}`,
      `${levelWord(name)} (${number(nodes)})`,
    ]),
    ...(hasPlan || question.place === PLAN ? [[PLAN, "district of your plan"] as Option] : []),
    ...table.columns
      .filter((name) => !NOT_AREAS.test(name))
      .map((name): Option => [`column:${name}`, levelWord(name)]),
  ];
  const bases: Option[] = [
    ["everyone", capital(everyone(table))],
    ...(
      [
        ["voting_age", "Adults (18 and over)"],
        ["under_18", "Children (under 18)"],
      ] as Option[]
    ).filter(([age]) => table.groups.includes(age as "under_18")),
    ["other", "Another group…"],
  ];
  return (
    <>
      <p class="sentence" aria-live="polite">
        {sentence(question, table)}
      </p>
      <div class="fields">
        <Select
          label="For each"
          field={at("place")}
          value={question.place}
          options={places}
          onChange={(place) => set({ place })}
        />
        <Select
          label="Estimate"
          field={at("estimate")}
          value={question.estimate}
          options={[
            ["count", "A count"],
            ...(table.attributes.length ? [["share", "A share, in percent"] as Option] : []),
            ...ordered(table).map((name): Option => [
              `median:${name}`,
              `The median ${attributeLabel(name).toLowerCase()}`,
            ]),
            ["rate", "A rate of events"],
          ]}
          onChange={(estimate) =>
            set({
              estimate,
              // A threshold is in the estimate's own units, and a median cannot be split by its own attribute.
              threshold: "",
              by: question.by.filter((name) => `median:${name}` !== estimate),
            })
          }
        />
        <Groups
          label="Who"
          field={at("who")}
          people={question.who}
          table={table}
          onChange={(who) => set({ who })}
        />
        {share && (
          <Select
            label="Out of"
            field={at("base")}
            value={base}
            options={bases}
            onChange={(base) => set({ base })}
          />
        )}
      </div>
      {question.estimate === "rate" && (
        <RateFields
          field={at("rate")}
          rate={question.rate}
          table={table}
          onChange={(rate) => set({ rate })}
        />
      )}
      <Categories
        summary="Count only some categories"
        field={at("categories")}
        people={question.who}
        table={table}
        onChange={(who) => set({ who })}
      />
      {share && base === "other" && (
        <div class="entry inner" role="group" aria-label="The denominator">
          <strong>The denominator</strong>
          <div class="fields">
            <Groups
              label="Out of whom"
              people={question.others}
              table={table}
              onChange={(others) => set({ others })}
            />
          </div>
          <Categories
            open
            summary="Only some categories"
            people={question.others}
            table={table}
            onChange={(others) => set({ others })}
          />
        </div>
      )}
      {(table.attributes.length > 0 || question.by.length > 0) && (
        <Chips
          label="Split by"
          field={at("by")}
          options={table.attributes.map(({ name }) => [name, attributeLabel(name)])}
          value={question.by}
          onChange={(by) => set({ by })}
        />
      )}
      <div class="fields">
        {question.place.startsWith("level:") && question.place !== "level:root" && (
          <Input
            label="Only in"
            field={at("within")}
            hint="Names or GEOIDs, as in a; b"
            placeholder="Optional: some places"
            value={question.within}
            onChange={(within) => set({ within })}
          />
        )}
        <Threshold {...{ question, onChange }} share={share} />
        <Input
          label="Name"
          field={at("name")}
          placeholder="Optional: your own title"
          value={question.name}
          onChange={(name) => set({ name })}
        />
      </div>
    </>
  );
}

function Threshold({ question, onChange, share }: Pick<Props, "question" | "onChange"> & { share: boolean }) {
  return (
    <Input
      label={share ? "Test if it is above, in percent" : "Test if it is above"}
      type="number"
      placeholder={share ? "Optional: 50 for a majority" : "Optional: a threshold"}
      value={question.threshold}
      onChange={(threshold) => onChange({ ...question, threshold })}
    />
  );
}

interface Choosing {
  people: People;
  onChange: (people: People) => void;
  table: Table;
  field?: string;
}

const namedGroups = ({ groups }: Table): Option[] =>
  groups.filter((group) => !AGES.includes(group)).map((group) => [group, groupLabel(group)]);

function Groups({ label, people, onChange, table, field }: Choosing & { label: string }) {
  const groups = namedGroups(table);
  const ages = table.groups
    .filter((group) => AGES.includes(group))
    .map((age): Option => [age, groupLabel(age)]);
  return (
    <>
      {(groups.length > 0 || people.group) && (
        <Select
          {...{ label, field }}
          value={people.group}
          options={[["", "Any race or origin"], ...groups, [ANY, "Any of several groups…"]]}
          onChange={(group) => onChange({ ...people, group })}
        />
      )}
      {(ages.length > 0 || people.age) && (
        <Select
          label={field ? "Of age" : "Of what age"}
          value={people.age}
          options={[["", "All ages"], ...ages]}
          onChange={(age) => onChange({ ...people, age })}
        />
      )}
    </>
  );
}

function Categories({
  summary,
  open,
  people,
  onChange,
  table,
  field,
}: Choosing & { summary: string; open?: boolean }) {
  const chosen = new Map(people.where.filter(([, categories]) => categories.length));
  // An attribute that the file has lost stays, for as long as some of it is ticked.
  const names = [...new Set([...table.attributes.map(({ name }) => name), ...chosen.keys()])];
  if (!names.length) return null;
  return (
    <>
      {people.group === ANY && (
        <Chips
          label="People in any of these"
          hint="Someone who is in several is counted once."
          options={namedGroups(table)}
          value={people.anyOf}
          onChange={(anyOf) => onChange({ ...people, anyOf })}
        />
      )}
      <details class="more" open={open}>
        <summary>{summary}</summary>
        {names.map((name) => (
          <Chips
            key={name}
            label={attributeLabel(name)}
            field={field && `${field}.${name}`}
            options={(table.attributes.find((own) => own.name === name)?.categories ?? []).map((category) => [
              category,
              categoryLabel(table, name, category),
            ])}
            value={chosen.get(name) ?? []}
            onChange={(categories) =>
              onChange({ ...people, where: [...new Map(chosen).set(name, categories)] })
            }
          />
        ))}
      </details>
    </>
  );
}
